package tui

import (
	"cmp"
	"os"
	"runtime"
	"slices"
	"strings"

	"charm.land/lipgloss/v2"
	"github.com/charmbracelet/x/ansi"

	"locktop/internal/present"
)

// Only the terminal's own palette is used, and of that the colours that read on
// both light and dark. So the background never has to be asked for.
var pens = [...]ansi.Style{
	present.Strong: ansi.Style{}.Bold(),
	present.Faint:  ansi.Style{}.Faint(),
	present.Good:   ansi.Style{}.Bold().ForegroundColor(ansi.Green),
	present.Warn:   ansi.Style{}.ForegroundColor(ansi.Magenta),
	present.Bad:    ansi.Style{}.Bold().ForegroundColor(ansi.Red),
	present.Chosen: ansi.Style{}.Reverse(true),
}

// The same tones, for the parts from Bubbles.
var (
	strong = lipgloss.NewStyle().Bold(true)
	faint  = lipgloss.NewStyle().Faint(true)
)

var asciiDrawing = strings.NewReplacer("─", "-", "├", "|", "└", "`", "│", "|", "×", "x", "…", "~", "⋯", ":", "→", ">", "\uFFFD", "?",
	"▁", "_", "▂", ".", "▃", ":", "▄", "-", "▅", "=", "▆", "+", "▇", "*", "█", "#", "▏", " ", "▎", " ", "▍", " ", "▌", "#", "▋", "#", "▊", "#", "▉", "#", "░", "/")

func utf8Locale() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return runtime.GOOS == "windows" || strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8")
}

// paint is the only way from lines to the terminal.
func paint(width int, lines ...present.Line) []string {
	rows := make([]string, len(lines))
	for i, line := range lines {
		var row strings.Builder
		for _, span := range line.Fit(width) {
			if span.Tone == present.Plain {
				row.WriteString(span.Text)
			} else if span.Text != "" {
				row.WriteString(pens[span.Tone].Styled(span.Text))
			}
		}
		rows[i] = row.String()
	}
	return rows
}

// cut keeps what a Bubbles part has painted within the width.
func cut(row string, width int) string { return ansi.Truncate(row, width, "…") }

// rule is a title set in a horizontal line.
func rule(title string, tone present.Tone, width int) present.Line {
	title = " " + present.Clean(title) + " "
	return present.Line{present.Faint.Span("─"), tone.Span(title), present.Faint.Span(strings.Repeat("─", max(width-1-present.Width(title), 0)))}
}

// exactly cuts or fills rows to a height.
func exactly[Row any](rows []Row, height int) []Row {
	fitted := make([]Row, max(height, 0))
	copy(fitted, rows)
	return fitted
}

// clip keeps the first lines, and marks the cut.
func clip(lines []present.Line, most, width int) []present.Line {
	if len(lines) <= most {
		return lines
	}
	rest := " " + strings.TrimSpace(lines[most].Text()) + strings.Repeat(" ", width)
	last := slices.Concat(lines[most-1], lines[most][1].Tone.Say(rest))
	return append(lines[:most-1], last.Fit(width))
}
