package present

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/words"
	"locktop/model"
)

// TransactionOrders names the values of View.Order for the transactions.
var TransactionOrders = []string{"age", "wait", "locked", "changed"}

// Transactions lists the open transactions, oldest first unless the view says otherwise.
func Transactions(g *model.Graph, v View) List {
	type ranked struct {
		*model.Session
		rank float64
	}
	var open []ranked
	idWidth, order := 6, TransactionOrders[v.Order%len(TransactionOrders)]
	for i := range g.Snapshot.Sessions {
		if s := &g.Snapshot.Sessions[i]; s.Trx != nil && v.matches(g, s.ID) {
			open, idWidth = append(open, ranked{s, rank(g, s, order)}), max(idWidth, len(s.ID))
		}
	}
	slices.SortFunc(open, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.rank, a.rank), model.CompareIDs(a.ID, b.ID)) })
	tidb := g.Snapshot.Server.Flavor == model.TiDB
	columns := []column{
		{"ID", min(idWidth, v.Width/3), false}, {"AGE", 6, true}, {"STATE", 12, false}, {"LOCKED", onlyIf(!tidb, 7), true}, {"CHANGED", 7, true},
		{"ISO", onlyIf(!tidb, 3), false}, {"NODE", onlyIf(tidb, 16), false}, {"USER", 0, false}, {"STATEMENT", -1, false},
	}
	if tidb {
		columns[4].title = "KEYS"
	}
	if v.Width >= wide {
		columns[7].width, columns[8].width = 24, 0
	}
	list, ids := List{Heading: heading(columns), Items: make([]Item, len(open))}, make([]string, len(open))
	for i, s := range open {
		ids[i] = s.ID
		list.Items[i] = Item{Key: s.ID, Sessions: ids[i : i+1]}
	}
	list.Line = func(i int) Line {
		s, locked, changed := open[i].Session, "?", "?"
		if s.Trx.Locked != nil || tidb {
			changed = strconv.FormatInt(s.Trx.Changed, 10)
		}
		if s.Trx.Locked != nil {
			locked = strconv.FormatInt(*s.Trx.Locked, 10)
		}
		return row(columns, Plain.Say(s.ID), alarm(s.Trx.Age > v.Limits.Transaction.Seconds()).Say(words.Span(s.Trx.Age)), state(g, s, v.Limits),
			Plain.Say(locked), Plain.Say(changed), Plain.Say(isolations[s.Trx.Isolation]), Plain.Say(s.Node),
			Plain.Say(s.Account()), doing(s))
	}
	return list
}

var isolations = map[string]string{"": "?", "REPEATABLE READ": "RR", "READ COMMITTED": "RC", "READ UNCOMMITTED": "RU", "SERIALIZABLE": "SER"}

func rank(g *model.Graph, s *model.Session, order string) float64 {
	switch order {
	case "wait":
		if w := g.Wait(s.ID); w != nil {
			return w.Seconds
		}
		return -1
	case "locked":
		return float64(s.Trx.RowsLocked())
	case "changed":
		return float64(s.Trx.Changed)
	}
	return s.Trx.Age
}

func state(g *model.Graph, s *model.Session, limits model.Limits) Line {
	switch w := g.Wait(s.ID); {
	case w != nil:
		return alarm(limits.Overdue(w)).Say("wait " + words.Span(w.Seconds))
	case s.Trx != nil && s.Trx.RollingBack:
		return Warn.Say("rolling back")
	case s.Trx != nil && s.Trx.Prepared:
		return Warn.Say("prepared")
	case s.Role == model.Detached:
		return Plain.Say("detached")
	}
	return Plain.Say(strings.TrimSpace(cmp.Or(activity(s), "active") + " " + words.Span(s.Seconds)))
}
