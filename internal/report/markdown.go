package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/present"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/internal/words"
	"locktop/model"
)

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) }

// figure is one measure of a study. It is not known where the server lacks it.
type figure struct {
	name  string
	value float64
	known bool
}

func (f figure) String() string {
	if !f.known {
		return "not known, as no reading had it"
	}
	return strconv.FormatFloat(math.Round(f.value*100)/100, 'f', -1, 64)
}

func figures(s *study.Study) []figure {
	growth, looked, p95 := s.Growth, s.Blind < s.Readings, 0.0
	if n := len(s.Waits); n > 0 {
		p95 = s.Waits[(n*95+99)/100-1]
	}
	return []figure{
		{"Most waiters at once", float64(s.MostWaiters), looked},
		{"Waiting, s/s", s.Contention.Rate(), looked && s.Contention.Seconds > 0},
		{"Row lock waits/s", growth.RowWaits.Rate(), growth.RowWaits.Known()},
		{"Wait time, ms/s", 1000 * s.Contention.WaitedForRows() / max(s.Contention.Seconds, 0.001), growth.RowWaitMS.Known()},
		{"Sampled p95 wait, s", p95, looked},
		{"Deadlocks", float64(growth.Deadlocks.Amount), growth.Deadlocks.Known()},
		{"Deadlocks/min", growth.Deadlocks.Rate() * 60, growth.Deadlocks.Known()},
		{"Timeouts", float64(growth.Timeouts.Amount), growth.Timeouts.Known()},
		{"Timeouts/min", growth.Timeouts.Rate() * 60, growth.Timeouts.Known()},
		{"Oldest transaction, s", s.Oldest, looked},
	}
}

func scope(s *study.Study) string {
	if s.Readings == 0 {
		return "not read"
	}
	return fmt.Sprintf("%s, %s, from %s to %s UTC (%s, %s)", plain(s.Server.Address), plain(present.Product(s.Server)),
		clock(s.First), clock(s.Last), length(s.First, s.Last), words.Count(s.Readings, "reading"))
}

// Markdown writes up a whole recording. The baseline may be nil.
func Markdown(s, baseline *study.Study) string {
	var p page
	p.say("# Lock report")
	p.say("Server %s.", scope(s))
	p.gaps(s)
	p.figures(s, baseline)
	p.incidents(s)
	p.blame(s, baseline)
	p.deadlocks(s)
	p.kills(s.Kills)
	if len(s.Notes) > 0 {
		p.say("## Notes")
		p.table([]string{"When (UTC)", "By", "Note"}, mapped(s.Notes, func(n model.Note) []string {
			return []string{clock(n.At), plain(n.By), plain(present.OneLine(string(n.Text)))}
		}))
	}
	if len(s.Notices) > 0 {
		p.say("## Notices")
	}
	for _, n := range s.Notices {
		p.WriteString("- " + plain(present.Sentence(present.Say(n))) + "\n")
	}
	return strings.TrimRight(p.String(), "\n") + "\n"
}

func (p *page) gaps(s *study.Study) {
	if s.Blind > 0 {
		p.say("**locktop could not look in %s, so there may have been more waits than this shows.**", words.Count(s.Blind, "reading"))
	}
	if len(s.Gaps) == 0 {
		return
	}
	p.say("**The recording has %s, in which anything may have happened.**", words.Count(len(s.Gaps), "gap"))
	longest := slices.SortedStableFunc(slices.Values(s.Gaps), func(a, b model.Gap) int { return cmp.Compare(b.Until.Sub(b.From), a.Until.Sub(a.From)) })
	p.table([]string{"From (UTC)", "For", "Why"}, mapped(longest[:min(len(longest), mostRows)], func(g model.Gap) []string {
		return []string{clock(g.From), length(g.From, g.Until), plain(present.Say(g.Reason))}
	}))
}

func change(before, after figure) string {
	switch {
	case !before.known || !after.known:
		return ""
	case before.value == after.value:
		return "none"
	case before.value == 0:
		return "new"
	}
	return fmt.Sprintf("%+.0f%%", (after.value/before.value-1)*100)
}

func (p *page) figures(s, baseline *study.Study) {
	if baseline == nil {
		p.say("## Figures")
		p.table([]string{"Measure", "Value"}, mapped(figures(s), func(f figure) []string { return []string{f.name, f.String()} }))
		return
	}
	p.say("## Compared with the baseline")
	p.say("Baseline: %s.", scope(baseline))
	p.gaps(baseline)
	var rows [][]string
	for i, before := range figures(baseline) {
		after := figures(s)[i]
		rows = append(rows, []string{after.name, before.String(), after.String(), change(before, after)})
	}
	p.table([]string{"Measure", "Baseline", "This recording", "Change"}, rows)
}

func (p *page) incidents(s *study.Study) {
	p.say("## Timeline")
	const mostListed = 20
	worst := slices.SortedStableFunc(slices.Values(s.Incidents), func(a, b study.Incident) int { return cmp.Compare(b.Waited, a.Waited) })
	worst = worst[:min(len(worst), mostListed)]
	slices.SortFunc(worst, func(a, b study.Incident) int { return cmp.Compare(a.Number, b.Number) })
	switch {
	case len(worst) > 0:
		p.table([]string{"From (UTC)", "For", "Most waiters", "Summary", "Ended"}, mapped(worst, func(i study.Incident) []string {
			return []string{clock(i.From), length(i.From, i.End()), strconv.Itoa(i.MostWaiters), plain(i.Summary()), present.Ending(i.Incident)}
		}))
	case s.MostWaiters > 0 || s.Blame.Waited > 0:
		p.say("There were only brief waits.")
	case len(s.Gaps) > 0:
		p.say("Outside the gaps, no reading showed a lock wait.")
	default:
		p.say("No reading showed a lock wait.")
	}
	if lesser := len(s.Incidents) - len(worst); lesser > 0 {
		p.say("Not listed: %s. `locktop incidents` lists them all.", words.Count(lesser, "smaller incident"))
	}
	pileUps := slices.DeleteFunc(worst, func(i study.Incident) bool { return i.Graph == nil })
	if len(pileUps) == 0 {
		return
	}
	peak := slices.MaxFunc(pileUps, func(a, b study.Incident) int { return cmp.Compare(a.MostWaiters, b.MostWaiters) }).Graph
	p.say("## The tree of the worst pile-up")
	p.say("At %s UTC:", clock(peak.Snapshot.TakenAt))
	p.block(present.Tree(peak, present.View{Width: pageWidth, Limits: s.Limits}).Lines(mostTreeRows))
	p.say("## Roots and causes")
	for _, i := range pileUps {
		for _, root := range present.LeadingRoots(i.Graph, 3) {
			p.say("### %s at %s", plain(present.Who(i.Graph.Session(root.ID))), clock(i.Graph.Snapshot.TakenAt))
			p.block(present.Details(i.Graph, root.ID, model.Details{}, pageWidth))
		}
	}
}

func (p *page) blame(s, baseline *study.Study) {
	b := s.Blame
	if baseline != nil && (b.Waited > 0 || baseline.Blame.Waited > 0) {
		p.compareBlame(b, baseline.Blame)
	}
	if b.Waited == 0 {
		return
	}
	p.say("## Who cost the others their time")
	p.block(present.Blame(b, present.View{Width: pageWidth}).Lines(mostRows))
	tables := map[string]float64{}
	for _, o := range b.Objects {
		if o.Of.Kind == model.KindNamed || o.Of.Object == "" {
			o.Of.Object = "(" + string(o.Of.Kind) + " locks)"
		}
		tables[o.Of.Object] += o.Share * b.Waited
	}
	p.ranking("Most contended tables", "Table", "Seconds of waiting, sampled", tables)
	waiters, gaveUp := map[string]float64{}, map[string]float64{}
	for _, w := range b.Waiters {
		waiters[cmp.Or(present.Brief(w.Of, false), present.UnseenWaiter)] += w.Share * b.Waited
	}
	for _, g := range b.GaveUp {
		gaveUp[present.GaveUp(g.Of)] += g.Share
	}
	p.ranking("Statements that waited most", "Statement", "Seconds of waiting, sampled", waiters)
	p.ranking("Statements that gave up", "Statement", "Times", gaveUp)
}

// compareBlame compares seconds of waiting a second, since the shares of any two recordings add up to the same.
func (p *page) compareBlame(after, before timeline.Blame) {
	cost := func(blame timeline.Blame, key string) figure {
		f := figure{known: blame.Seconds > 0}
		if at := slices.IndexFunc(blame.Blockers, func(b timeline.Blocker) bool { return present.BlockerKey(b) == key }); at >= 0 {
			f.value = blame.Blockers[at].Share * blame.Waited / blame.Seconds
		}
		return f
	}
	var rows [][]string
	listed := map[string]bool{}
	for _, b := range slices.Concat(before.Blockers[:min(len(before.Blockers), mostRows)], after.Blockers[:min(len(after.Blockers), mostRows)]) {
		key, what := present.BlockerKey(b), present.Statement(b.Hold())
		if b.Statement == "" {
			what += "; on " + b.Lock.Object
		}
		who := cmp.Or(present.Origin(present.TagsOf(b.Origin)), strings.TrimSpace(b.User+" "+b.Program))
		if b.Uncharged {
			what = "not charged to anyone"
		}
		if was, is := cost(before, key), cost(after, key); !listed[key] {
			listed[key], rows = true, append(rows, []string{code(what), plain(who), was.String(), is.String(), change(was, is)})
		}
	}
	p.say("## Blame, before and after")
	p.table([]string{"Locked by", "From", "Baseline, s/s", "This recording, s/s", "Change"}, rows)
}

func (p *page) ranking(title, what, measure string, amounts map[string]float64) {
	if len(amounts) == 0 {
		return
	}
	names := slices.SortedFunc(maps.Keys(amounts), func(a, b string) int { return cmp.Or(cmp.Compare(amounts[b], amounts[a]), cmp.Compare(a, b)) })
	p.say("## %s", title)
	p.table([]string{what, measure}, mapped(names[:min(len(names), mostRows)], func(name string) []string {
		return []string{code(name), fmt.Sprintf("%.0f", amounts[name])}
	}))
}

func (p *page) deadlocks(s *study.Study) {
	p.say("## Deadlocks")
	if len(s.Deadlocks) == 0 {
		p.say("None was seen.")
	}
	missed := int(s.Growth.Deadlocks.Amount)
	for _, d := range s.Deadlocks {
		missed -= len(slices.DeleteFunc(slices.Clone(d.Seen), func(at time.Time) bool { return !at.After(s.First) }))
	}
	if missed > 0 {
		p.say("The server's counter shows %s that no reading caught.", words.Count(missed, "more deadlock"))
	}
	for _, d := range s.Deadlocks[:min(len(s.Deadlocks), mostRows)] {
		p.say("### %s, seen %s", diagnose.PatternOf(&d.Latest).Code, words.Count(len(d.Seen), "time"))
		if !d.Latest.At.IsZero() && d.Latest.At.Before(s.First.Add(-time.Second)) {
			p.say("It happened before the first reading.")
		}
		p.block(present.Deadlock(&d.Latest, pageWidth))
	}
}

func (p *page) kills(kills []model.Kill) {
	p.say("## Kills")
	if len(kills) == 0 {
		p.say("None.")
		return
	}
	p.table([]string{"When (UTC)", "By", "Target", "Statement", "Outcome"}, mapped(kills, func(kill model.Kill) []string {
		target := &kill.Target.Session
		outcome := strings.TrimSuffix(string(kill.Outcome)+": "+present.Say(kill.Detail), ": ")
		if kill.Inferred() {
			outcome = "inferred: it went away as the server counted a kill"
		}
		return []string{
			clock(kill.At), plain(cmp.Or(kill.By, "not known")), plain(string(kill.Mode) + " " + present.Who(target)),
			code(cmp.Or(present.Brief(target.Latest(), false), "none known")), plain(outcome),
		}
	}))
}
