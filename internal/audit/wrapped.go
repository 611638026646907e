package audit

import "slices"

// applicationsOwn finds the transactions that the application would have in production.
//
// Django and Rails wrap each test in a transaction and roll it back. Inside it, each transaction of the
// application's becomes a savepoint that is released, and every other statement would commit by itself.
func applicationsOwn(steps []step, how ending) (transactions [][]step) {
	isMark := func(s step) bool { return s.mark != nil }
	if how == committed || how == unfinished && !slices.ContainsFunc(steps, isMark) {
		return [][]step{steps}
	}
	ends := releases(steps)
	for at := 0; at < len(steps); at++ {
		switch end, released := ends[at]; {
		case released:
			transactions, at = append(transactions, steps[at:end]), end
		case !isMark(steps[at]):
			steps[at].pause = pause{}
			transactions = append(transactions, steps[at:at+1])
		}
	}
	return transactions
}

// releases has the place of each savepoint's RELEASE by its own place, unless it was rolled back to.
func releases(steps []step) map[int]int {
	ends, open := map[int]int{}, map[string]int{}
	for at, s := range steps {
		if s.mark == nil {
			continue
		}
		name := s.mark.Savepoint
		switch start, isOpen := open[name]; {
		case s.mark.Verb == "SAVEPOINT":
			open[name] = at
			continue
		case s.mark.Verb == "RELEASE" && isOpen:
			ends[start] = at
		}
		delete(open, name)
	}
	return ends
}
