package tui

import (
	"cmp"
	"os"
	"runtime"
	"strings"

	"charm.land/lipgloss/v2"

	"locktop/internal/present"
)

// Only the terminal's own palette is used, and of that the colours that read on
// both light and dark. So the background never has to be asked for.
var tones = [...]lipgloss.Style{
	present.Plain:  lipgloss.NewStyle(),
	present.Strong: lipgloss.NewStyle().Bold(true),
	present.Faint:  lipgloss.NewStyle().Faint(true),
	present.Good:   lipgloss.NewStyle().Foreground(lipgloss.Green).Bold(true),
	present.Warn:   lipgloss.NewStyle().Foreground(lipgloss.Magenta),
	present.Bad:    lipgloss.NewStyle().Foreground(lipgloss.Red).Bold(true),
	present.Chosen: lipgloss.NewStyle().Reverse(true),
}

var asciiDrawing = strings.NewReplacer("─", "-", "├", "|", "└", "`", "│", "|", "×", "x", "…", "~", "\uFFFD", "?",
	"▁", "_", "▂", ".", "▃", ":", "▄", "-", "▅", "=", "▆", "+", "▇", "*", "█", "#")

func utf8Locale() bool {
	locale := strings.ToLower(cmp.Or(os.Getenv("LC_ALL"), os.Getenv("LC_CTYPE"), os.Getenv("LANG")))
	return runtime.GOOS == "windows" || strings.Contains(strings.ReplaceAll(locale, "-", ""), "utf8")
}

// paint is the only way from lines to the terminal.
func paint(lines []present.Line, width int, ascii bool) string {
	var out strings.Builder
	for i, line := range lines {
		if i > 0 {
			out.WriteByte('\n')
		}
		for _, span := range line.Fit(width) {
			if span.Tone == present.Plain {
				out.WriteString(span.Text)
			} else if span.Text != "" {
				out.WriteString(tones[span.Tone].Render(span.Text))
			}
		}
	}
	if ascii {
		return asciiDrawing.Replace(out.String())
	}
	return out.String()
}

// rule is a title set in a horizontal line.
func rule(title string, tone present.Tone, width int) present.Line {
	title = " " + present.Clean(title) + " "
	return present.Line{present.Faint.Span("─"), tone.Span(title), present.Faint.Span(strings.Repeat("─", max(width-1-present.Width(title), 0)))}
}

// exactly cuts or fills lines to a height.
func exactly(lines []present.Line, height int) []present.Line {
	fitted := make([]present.Line, max(height, 0))
	copy(fitted, lines)
	return fitted
}

var bars = []string{"▁", "▂", "▃", "▄", "▅", "▆", "▇", "█"}

// spark draws values against their largest. A negative value is not known, and leaves a gap.
func spark(values []float64) []string {
	top := 0.0
	for _, v := range values {
		top = max(top, v)
	}
	cells := make([]string, len(values))
	for i, v := range values {
		switch {
		case v < 0:
			cells[i] = " "
		case v == 0:
			cells[i] = bars[0]
		default:
			cells[i] = bars[1+int(v/top*float64(len(bars)-2))]
		}
	}
	return cells
}
