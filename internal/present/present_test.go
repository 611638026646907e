package present

import (
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"locktop/internal/diagnose"
	"locktop/model"
)

func FuzzLines(f *testing.F) {
	f.Add("\x1b]52;c;x\a\x1b[2J\r\n\x9b\xff\u202e", 10)
	f.Add("西湖龙井 🎉‍🎉 e\u0301 tea", 7)
	f.Fuzz(func(t *testing.T, text string, width int) {
		width %= 200
		for _, line := range append(Wrap(Faint.Span("x "), Plain.Span(text), width), Line{Bad.Span(text), Plain.Span(text)}) {
			padded := line.Pad(width)
			for _, s := range padded {
				if !utf8.ValidString(s.Text) || strings.ContainsFunc(s.Text, func(r rune) bool { return !unicode.IsGraphic(r) }) {
					t.Fatalf("%q reaches the terminal", s.Text)
				}
			}
			if padded.Width() != max(width, 0) {
				t.Fatalf("%q is %d wide, not %d", padded.Text(), padded.Width(), width)
			}
		}
	})
}

func TestWrapLosesNothing(t *testing.T) {
	const text = "use --single-transaction 西湖龙井西湖龙井西湖龙井西湖龙井 and retry"
	var joined string
	for _, line := range Plain.Paragraph(text, 21) {
		if joined += line.Text(); line.Width() > 21 {
			t.Errorf("%q is too wide", line.Text())
		}
	}
	if strings.ReplaceAll(joined, " ", "") != strings.ReplaceAll(text, " ", "") || !strings.Contains(joined, "--single-transaction") {
		t.Error(joined)
	}
}

func TestTreeShowsEachWaiterOnce(t *testing.T) {
	for seed := range uint64(1000) {
		random, s := rand.New(rand.NewPCG(seed, 0)), &model.Snapshot{}
		for i := range 30 {
			w := model.Wait{Waiter: strconv.Itoa(i), Lock: model.Lock{Kind: model.KindRow, Object: "a.b", Place: strconv.Itoa(random.IntN(7))}}
			for range random.IntN(3) {
				if b := strconv.Itoa(random.IntN(8) * random.IntN(6)); b != w.Waiter && !slices.Contains(w.Blockers, b) {
					w.Blockers = append(w.Blockers, b)
				}
			}
			s.Waits = append(s.Waits, w)
		}
		tree, shown := Tree(diagnose.Analyze(s, model.DefaultLimits()), View{Width: 80}), map[string]int{}
		for i, item := range tree.Items {
			for _, id := range item.Sessions {
				shown[id]++
			}
			tree.Line(i)
		}
		for _, w := range s.Waits {
			if shown[w.Waiter] != 1 {
				t.Fatalf("seed %d: %s is shown %d times", seed, w.Waiter, shown[w.Waiter])
			}
		}
	}
}
