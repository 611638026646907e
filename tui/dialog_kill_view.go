package tui

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"charm.land/bubbles/v2/progress"

	"locktop/internal/diagnose"
	"locktop/internal/killing"
	"locktop/internal/present"
	"locktop/internal/words"
	"locktop/model"
)

// effectsOf says whom each kind of kill would free, and at what cost.
func effectsOf(g *diagnose.Graph, ids []string) map[model.KillMode]string {
	var changed int64
	var open *model.Transaction
	idle, guessed, mayAutocommit := true, false, false
	for _, id := range ids {
		s := g.Session(id)
		if s.Trx != nil {
			open, changed = s.Trx, changed+s.Trx.Changed
		}
		idle, guessed = idle && s.Idle, guessed || g.IsGuess(id)
		// Without a history, nothing shows whether its statement is the whole transaction.
		mayAutocommit = mayAutocommit || s.Trx != nil && !s.Idle && !s.Autocommit && len(s.Earlier) == 0
	}
	most := len(g.Freed(model.KillConnection, ids...))
	frees := func(mode model.KillMode) string {
		freed, blocked := len(g.Freed(mode, ids...)), g.Blocked(ids[0])
		switch {
		case guessed && mode == model.KillConnection:
			return fmt.Sprintf("Frees up to %d, if it is the holder.", blocked)
		case mayAutocommit && freed < most:
			return fmt.Sprintf("Frees %d to %d.", freed, most)
		case blocked > freed && len(ids) == 1:
			return fmt.Sprintf("Frees %d of the %d that wait on it.", freed, blocked)
		}
		return fmt.Sprintf("Frees %d.", freed)
	}
	connection, query := frees(model.KillConnection), frees(model.KillQuery)
	if open != nil {
		all := *open
		all.Changed = changed
		connection += " Rolls back: " + present.Changes(&all, g.Snapshot.Server.Flavor) + "."
	}
	if idle {
		query = "Nothing is running, so this frees nobody."
	}
	return map[model.KillMode]string{model.KillConnection: connection, model.KillQuery: query + " An open transaction keeps its locks."}
}

// arrange gives the text about the targets whatever room the question leaves.
func (k *killDialog) arrange() {
	var about []present.Line
	if len(k.targets) == 1 {
		about = k.aboutOne()
	} else {
		about = k.aboutGroup()
	}
	k.about.SetWidth(k.width)
	k.about.SetHeight(max(min(len(about), k.roomAbout()), 1))
	k.about.SetContentLines(paint(k.width, about...))
}

// show takes the incident's entries, also one that comes while the question is open.
func (k *killDialog) show(entries []present.LogLine) {
	const mostNotes = 2
	notes := slices.DeleteFunc(slices.Clone(entries), func(e present.LogLine) bool { return !e.IsNote })
	if notes = notes[max(len(notes)-mostNotes, 0):]; !slices.Equal(notes, k.notes) {
		k.notes = notes
		k.arrange()
	}
}

// roomAbout is what the title, the question and the hint leave.
func (k *killDialog) roomAbout() int { return k.height - len(k.question()) - 2 }

const minDialogWidth = 40

// fits reports whether the target, the whole question and the prompt are on the screen. Nothing else can be confirmed.
func (k *killDialog) fits() bool {
	const minAbout = 2
	return k.width >= minDialogWidth && k.roomAbout() >= minAbout
}

// doubt is the warning for a target that may be innocent, or for one that is passing through. It never scrolls away.
func (k *killDialog) doubt() []present.Line {
	g, id := k.scene.Graph, k.targets[0].Session.ID
	var text string
	switch evidence := present.Evidence(g.Certainty(id)); {
	case k.confirmed:
	case evidence != "":
		text = id + " may be innocent. It is a guess"
		if candidates := g.CandidatesOf(id); candidates != nil && len(candidates.Roots) > 1 {
			text += fmt.Sprintf(", one of %d", len(candidates.Roots))
		}
		text += ": " + evidence + ". " + present.Say(g.Settles(id))
	case g.Motion(id) == model.Moving:
		text = "Its queue is moving, so it has probably let go already. No kill is advised."
	}
	if text == "" {
		return nil
	}
	return present.Warn.Paragraph(text, k.width)
}

func (k *killDialog) aboutOne() (lines []present.Line) {
	s, g := &k.targets[0].Session, k.scene.Graph
	add := func(label string, text present.Span, most int) {
		lines = append(lines, clip(present.Field(label, text, k.width), most, k.width)...)
	}
	add("Connection", present.Strong.Span(present.Connection(s)), 3)
	add("Program", present.Plain.Span(present.Program(s)), 1)
	hold, latest := g.Locking(s.ID), s.LatestStatement()
	if hold.Statement != "" && (s.Idle || hold.Statement != latest.SQL) {
		add("Locked by", present.Plain.Span(present.LockedBy(hold)), 4)
	}
	for _, field := range present.Source(hold, present.AllTags(hold), model.Transcript{}) {
		add(field[0], present.Plain.Span(field[1]), 2)
	}
	add("Transaction", present.Plain.Span(present.Transaction(s.Trx, g.Snapshot.Server)), 2)
	if guessed := g.Guessed(s.ID); guessed > 0 && !g.IsGuess(s.ID) {
		add("Inferred", present.Warn.Span(fmt.Sprintf("%d of those counted below wait on it only by inference.", guessed)), 2)
	}
	if s.Statement != "" {
		add("Running", present.Plain.Span(present.Brief(latest.SQL, latest.Cut)), 4)
	} else {
		add("Last ran", present.Plain.Span(cmp.Or(present.Brief(latest.SQL, latest.Cut), "not known, because the server does not show it")), 4)
	}
	return lines
}

func (k *killDialog) aboutGroup() (lines []present.Line) {
	g := k.scene.Graph
	if leak := present.Leak(g, k.targets[0].Session.ID); leak != nil {
		lines = present.Warn.Paragraph(present.LeakAdvice(leak), k.width)
	}
	lines = append(lines, present.Field("From", present.Plain.Span(k.sharedOrigin()), k.width)...)
	for i, target := range k.targets {
		s := &target.Session
		if i < len(k.results) {
			lines = append(lines, present.Wrap(present.Span{}, k.results[i].sentence(), k.width)...)
			continue
		}
		line := present.Strong.Say(present.Who(s))
		if k.absent[s.ID] && !k.confirmed {
			line = append(line, present.Warn.Span(" gone"))
		}
		statement := cmp.Or(model.SQL(string(g.Locking(s.ID).Statement)), s.Latest())
		line = append(line, present.Plain.Span(fmt.Sprintf("  blocks %d  ", g.Blocked(s.ID))), present.Plain.SQL(statement, false))
		lines = append(lines, line)
	}
	return lines
}

// sharedOrigin is "" unless all the targets took their locks at one place.
func (k *killDialog) sharedOrigin() (origin string) {
	for i, target := range k.targets {
		own := present.Origin(present.TagsOf(present.AllTags(k.scene.Locking(target.Session.ID)).Site()))
		if i > 0 && own != origin {
			return ""
		}
		origin = own
	}
	return origin
}

// question is the choice, the statement that will be sent, and the prompt or the outcome.
func (k *killDialog) question() []string {
	lines := k.doubt()
	for _, note := range k.notes {
		text := present.Wrap(present.Faint.Span(note.At.Local().Format(time.TimeOnly)+"  "), present.Bad.Span(note.Text), k.width)
		lines = append(lines, clip(text, 2, k.width)...)
	}
	if refusal := k.targets[0].Session.KillRefusal; !k.confirmed && !refusal.IsZero() {
		lines = append(lines, present.Warn.Paragraph(present.Say(refusal), k.width)...)
	}
	lines = append(lines, nil)
	for _, mode := range []model.KillMode{model.KillConnection, model.KillQuery} {
		label, text := present.Faint.Span(fmt.Sprintf("( ) %-12s", mode)), present.Faint.Span(k.effects[mode])
		if mode == k.mode {
			label, text.Tone = present.Strong.Span(fmt.Sprintf("(*) %-12s", mode)), present.Plain
		}
		lines = append(lines, present.Wrap(label, text, k.width)...)
	}
	sends := killing.Statement(k.targets[0], k.mode)
	if len(k.targets) > 1 {
		sends += ", and so on, after a fresh check of each"
	}
	lines = append(lines, present.Wrap(present.Faint.Span(fmt.Sprintf("%-16s", "Sends")), present.Plain.Span(sends), k.width)...)
	return append(paint(k.width, append(lines, nil)...), k.stage()...)
}

func (k *killDialog) stage() []string {
	switch n := len(k.targets); {
	case !k.confirmed && k.allAbsent():
		return paint(k.width, present.Good.Paragraph(k.absence()+" There is nothing to kill.", k.width)...)
	case !k.confirmed:
		return k.prompt()
	case k.killing() && n == 1:
		return []string{cut(k.spinner.View()+" Checking that it is still the same, then killing…", k.width)}
	case k.killing():
		bar := progress.New(progress.WithWidth(30), progress.WithoutPercentage(), progress.WithFillCharacters('█', '░'))
		return []string{cut(fmt.Sprintf("%s %s %d of %d", k.spinner.View(), bar.ViewAs(float64(len(k.results))/float64(n)), len(k.results), n), k.width)}
	case n == 1:
		return paint(k.width, present.Wrap(present.Span{}, k.results[0].sentence(), k.width)...)
	}
	return paint(k.width, present.Strong.Say(countOutcomes(k.results)))
}

// absence cannot say more, because a reading lists only those with a transaction or a part in a wait.
func (k *killDialog) absence() string {
	if len(k.targets) > 1 {
		return "All of them are gone, or have let go."
	}
	return k.targets[0].Session.ID + " is gone, or has let go."
}

func (k *killDialog) prompt() []string {
	whom := "the " + string(k.mode)
	if n := len(k.targets); n > 1 && k.mode == model.KillQuery {
		whom = fmt.Sprintf("%d queries", n)
	} else if n > 1 {
		whom = fmt.Sprintf("%d connections", n)
	}
	// The answer is typed at the end of the last row.
	room := k.width - len(k.confirmation()) - 2
	rows := paint(k.width, present.Bad.Paragraph("Type "+k.confirmation()+" and enter to kill "+whom+":", room)...)
	rows[len(rows)-1] += " " + k.input.View()
	return rows
}

func countOutcomes(results []result) string {
	var counts []string
	for _, outcome := range []model.Outcome{model.Gone, model.RollingBack, model.Unconfirmed, model.Refused} {
		others := slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.outcome == outcome })
		if count := len(results) - len(others); count > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", count, outcome))
		}
	}
	return strings.Join(counts, ", ") + "."
}

func (k *killDialog) View() []string {
	if !k.confirmed && !k.fits() {
		const tooSmall = "The terminal is too small to show what a kill would do. Enlarge it; any key cancels."
		return paint(k.width, present.Warn.Paragraph(tooSmall, k.width)...)
	}
	whom := k.targets[0].Session.ID
	if len(k.targets) > 1 {
		whom = words.Count(len(k.targets), "connection")
	}
	hint := "tab chooses connection or query; any other key cancels"
	if k.killing() {
		hint = "esc stops after the kills that are under way"
	} else if k.confirmed || k.allAbsent() {
		hint = "any key goes back"
	}
	if hidden := k.about.TotalLineCount() - k.about.YOffset() - k.about.Height(); hidden > 0 {
		hint = fmt.Sprintf("pgdown shows %d more; %s", hidden, hint)
	}
	title := rule("Kill "+whom+" on "+k.targets[0].Server.Address, present.Bad, k.width)
	rows := slices.Concat(paint(k.width, title), strings.Split(k.about.View(), "\n"), k.question())
	return append(exactly(rows, k.height-1), paint(k.width, present.Faint.Say(hint))...)
}
