package report

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/internal/present"
	"locktop/internal/redact"
	"locktop/internal/words"
	"locktop/model"
)

const (
	pageWidth = 120
	mostRows  = 10
)

// page builds Markdown. Text from a server goes in only through plain, code or block.
type page struct{ strings.Builder }

var (
	markup    = regexp.MustCompile("[\\\\`*_\\[\\]<>|&~#!$]")
	backticks = regexp.MustCompile("`+")
)

func plain(text string) string { return markup.ReplaceAllString(present.Clean(text), `\$0`) }

// fence is longer than any run of backticks in the text.
func fence(text string, least int) string {
	for _, run := range backticks.FindAllString(text, -1) {
		least = max(least, len(run)+1)
	}
	return strings.Repeat("`", least)
}

// code is a code span for a table cell.
func code(text string) string {
	// A backslash before a bar would undo the bar's escape.
	text = strings.NewReplacer(`\|`, `\ \|`, "|", `\|`).Replace(present.Plain.Say(present.OneLine(text)).Fit(300).Text())
	if strings.Contains(text, "`") {
		text = " " + text + " "
	}
	return fence(text, 1) + text + fence(text, 1)
}

func (p *page) say(format string, args ...any) { fmt.Fprintf(p, format+"\n\n", args...) }

func (p *page) block(lines []present.Line) {
	for i, line := range lines {
		lines[i] = line.Fit(pageWidth)
	}
	text := present.Text(lines)
	p.say("%stext\n%s%s", fence(text, 3), text, fence(text, 3))
}

func (p *page) table(heading []string, rows [][]string) {
	for _, row := range slices.Concat([][]string{heading, slices.Repeat([]string{"---"}, len(heading))}, rows) {
		p.WriteString("| " + strings.Join(row, " | ") + " |\n")
	}
	p.WriteByte('\n')
}

func clock(t time.Time) string { return t.UTC().Format(time.DateTime) }

func (f figure) String() string {
	if !f.known {
		return "not known"
	}
	return strconv.FormatFloat(math.Round(f.value*100)/100, 'f', -1, 64)
}

func (s *Study) scope() string {
	if len(s.marks) == 0 {
		return "no readings"
	}
	first, last := s.marks[0].At, s.marks[len(s.marks)-1].At
	return fmt.Sprintf("%s, %s, from %s to %s UTC (%s, %s)", plain(s.server.Address), plain(present.Product(s.server)),
		clock(first), clock(last), words.Span(last.Sub(first).Round(time.Second).Seconds()), words.Count(len(s.marks), "reading"))
}

// Markdown writes up a timeline for a ticket. The baseline may be nil.
func Markdown(s, baseline *Study) string {
	var p page
	p.say("# Lock report")
	p.say("Server %s.", s.scope())
	if s.blind > 0 {
		p.say("**locktop could not look in %s, so there may have been more waits than this shows.**", words.Count(s.blind, "reading"))
	}
	s.writeFigures(&p, baseline)
	s.writeEpisodes(&p)
	writeRanking(&p, "Most contended tables", "Table", s.tables)
	writeRanking(&p, "Statements that waited most", "Statement", s.shapes)
	s.writeDeadlocks(&p)
	s.writeKills(&p)
	if len(s.notices) > 0 {
		p.say("## Notices")
	}
	for _, n := range s.notices {
		p.WriteString("- " + plain(present.Sentence(n)) + "\n")
	}
	return strings.TrimRight(p.String(), "\n") + "\n"
}

func (s *Study) writeFigures(p *page, baseline *Study) {
	heading, rows := []string{"Measure", "Value"}, [][]string{}
	for _, f := range s.figures() {
		rows = append(rows, []string{f.name, f.String()})
	}
	if baseline == nil {
		p.say("## Figures")
		p.table(heading, rows)
		return
	}
	p.say("## Compared with the baseline")
	p.say("Baseline: %s.", baseline.scope())
	for i, before := range baseline.figures() {
		after, change := s.figures()[i], ""
		switch {
		case !before.known || !after.known:
		case before.value == after.value:
			change = "none"
		case before.value == 0:
			change = "new"
		default:
			change = fmt.Sprintf("%+.0f%%", (after.value/before.value-1)*100)
		}
		rows[i] = []string{after.name, before.String(), after.String(), change}
	}
	p.table([]string{"Measure", "Baseline", "This recording", "Change"}, rows)
}

func (s *Study) writeEpisodes(p *page) {
	p.say("## Timeline")
	if len(s.episodes) == 0 {
		p.say("No reading showed a lock wait.")
		return
	}
	var rows [][]string
	worst := s.episodes[0]
	for _, e := range s.episodes {
		rows = append(rows, []string{
			clock(e.First.At), words.Span(e.Last.At.Sub(e.First.At).Round(time.Second).Seconds()), strconv.Itoa(e.Peak.Waiters), plain(present.Headline(e.peak, s.limits).Text),
		})
		if e.Peak.Waiters > worst.Peak.Waiters {
			worst = e
		}
	}
	p.table([]string{"From (UTC)", "Seen for", "Most waiters", "At its worst"}, rows)
	if s.lesser > 0 {
		p.say("Not listed: %s.", words.Count(s.lesser, "smaller incident"))
	}
	p.say("## The tree at its worst")
	p.say("At %s UTC:", clock(worst.Peak.At))
	p.block(present.Tree(worst.peak, present.View{Width: pageWidth, Limits: s.limits}).Lines(mostTreeRows))
	p.say("## Roots and causes")
	for _, e := range s.episodes {
		for i := range min(len(e.peak.Roots), 3) {
			root := &e.peak.Roots[i]
			p.say("### %s at %s", plain(present.Who(e.peak.Session(root.ID))), clock(e.Peak.At))
			p.block(present.Details(e.peak, root.ID, model.Details{}, pageWidth))
		}
	}
}

func writeRanking(p *page, title, what string, seconds map[string]float64) {
	if len(seconds) == 0 {
		return
	}
	names := slices.SortedFunc(maps.Keys(seconds), func(a, b string) int { return cmp.Or(cmp.Compare(seconds[b], seconds[a]), cmp.Compare(a, b)) })
	var rows [][]string
	for _, name := range names[:min(len(names), mostRows)] {
		rows = append(rows, []string{code(name), fmt.Sprintf("%.0f", seconds[name])})
	}
	p.say("## %s", title)
	p.table([]string{what, "Seconds of waiting, sampled"}, rows)
}

func (s *Study) writeDeadlocks(p *page) {
	p.say("## Deadlocks")
	var end time.Time
	if len(s.marks) > 0 {
		end = s.marks[len(s.marks)-1].At
	}
	groups := s.journal.Groups(end)
	if len(groups) == 0 {
		p.say("None was seen.")
	}
	if missed := s.journal.Missed(s.marks); missed > 0 {
		p.say("The server's counter shows %s that no reading caught.", words.Count(missed, "more deadlock"))
	}
	for _, g := range groups {
		latest, _ := g.Latest(end)
		d := redact.Apply(s.level, *latest)
		p.say("### %s, seen %s", d.Pattern().Code, words.Count(len(g.Seen), "time"))
		if !d.At.IsZero() && d.At.Before(s.marks[0].At.Add(-time.Second)) {
			p.say("It happened before the first reading.")
		}
		p.block(present.Deadlock(&d, pageWidth))
	}
}

func (s *Study) writeKills(p *page) {
	p.say("## Kills")
	if len(s.journal.Kills) == 0 {
		p.say("None.")
		return
	}
	var rows [][]string
	for _, kill := range s.journal.Kills {
		kill = redact.Apply(s.level, kill)
		target := &kill.Target.Session
		rows = append(rows, []string{
			clock(kill.At), plain(string(kill.Mode) + " " + present.Who(target)), code(cmp.Or(target.Latest(), "none known")), plain(string(kill.Outcome) + ": " + kill.Detail),
		})
	}
	p.table([]string{"When (UTC)", "Target", "Statement", "Outcome"}, rows)
}
