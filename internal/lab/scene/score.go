package scene

import (
	"fmt"
	"strings"

	"locktop/internal/lab"
)

// Score adds up verdicts.
type Score struct {
	// Judged counts the scenes with a waiter. The others count those of them that Verdict's fields are set for.
	Judged, Inferred, Ranked, Misranked int
	Statements                          [lab.Wrong + 1]int
	Faults                              map[Fault]int
}

// Add takes in a verdict.
func (s *Score) Add(v Verdict) {
	for count, counts := range map[*int]bool{&s.Judged: v.Waiters > 0, &s.Inferred: v.Inferred, &s.Ranked: v.Ranked, &s.Misranked: v.Misranked} {
		if counts {
			*count++
		}
	}
	for _, outcome := range v.Statements {
		s.Statements[outcome]++
	}
	if v.Fault != "" {
		if s.Faults == nil {
			s.Faults = map[Fault]int{}
		}
		s.Faults[v.Fault]++
	}
}

// RankedRight is the part of the scenes with an inferred holder in which the true holder came first.
func (s *Score) RankedRight() float64 { return 1 - float64(s.Misranked)/float64(max(s.Inferred, 1)) }

func (s *Score) String() string {
	var statements []string
	for _, outcome := range lab.Outcomes {
		statements = append(statements, fmt.Sprintf("%d %s", s.Statements[outcome], outcome))
	}
	return fmt.Sprintf("%d scenes with a waiter; faults: %v\n"+
		"  %d with an inferred holder, %d with several candidates, %d with an innocent one first: %.1f%% right\n  locking statements: %s",
		s.Judged, s.Faults, s.Inferred, s.Ranked, s.Misranked, 100*s.RankedRight(), strings.Join(statements, ", "))
}
