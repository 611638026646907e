package report

import (
	"strconv"
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/lab/sample"
	"locktop/internal/redact"
	"locktop/model"
)

// manyRoots gives each of n waiters a root of its own, and has it wait for the waiter before it too.
func manyRoots(n int) *model.Snapshot {
	s := sample.Reading(0, n)
	for i := range s.Waits {
		root := s.Sessions[0]
		root.ID = strconv.Itoa(100_000 + i)
		s.Sessions, s.Waits[i].Blockers = append(s.Sessions, root), []string{root.ID}
		if i > 0 {
			s.Waits[i].Blockers = append(s.Waits[i].Blockers, s.Waits[i-1].Waiter)
		}
	}
	return s
}

func BenchmarkFixes(b *testing.B) {
	for name, s := range map[string]*model.Snapshot{"2000-waiters": sample.Reading(0, 2000), "chain-of-2500-roots": manyRoots(2500)} {
		g := diagnose.Analyze(s, model.DefaultLimits())
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				g.Fixes()
			}
		})
		b.Run(name+"-with-analysis", func(b *testing.B) {
			for b.Loop() {
				analyze(s)
			}
		})
		b.Run(name+"-report", func(b *testing.B) {
			for b.Loop() {
				Markdown(studyOf(b, redact.Passwords, s), nil)
			}
		})
	}
}
