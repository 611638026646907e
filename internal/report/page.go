package report

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"locktop/internal/present"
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
