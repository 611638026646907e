package present

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// TransactionOrders names the values of View.Order for the transactions.
var TransactionOrders = []string{"age", "wait", "locked", "changed"}

// Transactions lists the open transactions, oldest first unless the view says otherwise.
func Transactions(g *diagnose.Graph, v View) List {
	type ranked struct {
		*model.Session
		rank float64
	}
	var open []ranked
	idWidth, order := 4, TransactionOrders[v.Order%len(TransactionOrders)]
	for i := range g.Snapshot.Sessions {
		if s := &g.Snapshot.Sessions[i]; s.Trx != nil && v.matches(g, s.ID) {
			open, idWidth = append(open, ranked{s, rank(g, s, order)}), max(idWidth, len(s.ID))
		}
	}
	slices.SortFunc(open, func(a, b ranked) int { return cmp.Or(cmp.Compare(b.rank, a.rank), model.CompareIDs(a.ID, b.ID)) })
	tidb := g.Snapshot.Server.Flavor == model.TiDB
	columns := []column{
		{"ID", min(idWidth, v.Width/3), false}, {"AGE", 6, true}, {"STATE", 12, false}, {"LOCKED", onlyIf(!tidb, 6), true}, {"CHANGED", 7, true},
		{"ISO", onlyIf(!tidb, 3), false}, {"NODE", onlyIf(tidb, 16), false}, {"USER", 0, false}, {"STATEMENT", 0, false},
	}
	if tidb {
		columns[4].title = "KEYS"
	}
	var list List
	position := map[likeness]int{}
	for _, s := range open {
		like := likenessOf(g, s.Session)
		at, known := position[like]
		if !known {
			at, position[like] = len(list.Items), len(list.Items)
			list.Items = append(list.Items, Item{Key: s.ID})
		}
		list.Items[at].Sessions = append(list.Items[at].Sessions, s.ID)
	}
	list.Items = unfold(list.Items, v)
	for _, item := range list.Items[:min(len(list.Items), 60)] {
		columns[7].width = min(max(columns[7].width, len("several"), Width(user(g.Session(item.Sessions[0]), v.Width >= wide))), v.Width/4)
	}
	list.Heading = heading(columns)
	list.Line = func(i int) Line {
		ids := list.Items[i].Sessions
		s, locked, changed := g.Session(ids[0]), "?", "?"
		if s.Trx.Locked != nil || tidb {
			changed = brief(s.Trx.Changed)
		}
		if s.Trx.Locked != nil {
			locked = brief(*s.Trx.Locked)
		}
		id, who, statement := s.ID, Plain.Say(user(s, v.Width >= wide)), doing(s)
		if len(ids) > 1 {
			id, who, statement = "×"+strconv.Itoa(len(ids)), foldedUsers(g, ids, v), foldedStatements(g, ids)
		}
		return row(columns, Plain.Say(id), alarm(s.Trx.Age.About() > v.Limits.Transaction.Seconds()).Say(timeCell(s.Trx.Age)), state(g, s, v.Limits),
			Plain.Say(locked), Plain.Say(changed), Plain.Say(isolations[s.Trx.Isolation]), Plain.Say(s.Node), who, statement)
	}
	return list
}

// likeness is equal for transactions that fold into one line.
type likeness struct {
	user, statement, isolation, alone string
	locked, changed                   int64
	idle, waiting                     bool
}

func likenessOf(g *diagnose.Graph, s *model.Session) likeness {
	like := likeness{user: s.User, isolation: s.Trx.Isolation, locked: s.Trx.RowsLocked(), changed: s.Trx.Changed, idle: s.Idle}
	switch w := g.Wait(s.ID); {
	case s.Role != model.Client, s.Trx.RollingBack, s.Trx.Prepared, w != nil && len(g.Waiters(s.ID)) > 0:
		like.alone = s.ID
	case w != nil: // one queue's statements can differ in their values alone, and there may be thousands to compare
		like.waiting, like.statement = true, w.Lock.Object+w.Lock.Mode
	default:
		like.statement = sqltext.Shape(s.Latest())
	}
	return like
}

// unfold lists the members of each fold that is open, or too small to be worth a line.
func unfold(folds []Item, v View) (items []Item) {
	const fewest = 4
	for _, fold := range folds {
		if len(fold.Sessions) >= fewest {
			fold.Key = "like/" + fold.Key
			fold.Foldable, fold.Open = true, v.Toggled[fold.Key]
			if items = append(items, fold); !fold.Open {
				continue
			}
		}
		for i, id := range fold.Sessions {
			items = append(items, Item{Key: id, Sessions: fold.Sessions[i : i+1]})
		}
	}
	return items
}

// CountTransactions is the list's title figure, with the purge backlog that the oldest holds back.
func CountTransactions(g *diagnose.Graph, v View) string {
	count, oldest := 0, 0.0
	for _, s := range g.Snapshot.Sessions {
		if s.Trx != nil && v.matches(g, s.ID) {
			count, oldest = count+1, max(oldest, s.Trx.Age.About())
		}
	}
	text := strconv.Itoa(count)
	if len(Distinct(g.Snapshot, model.SectionTransactions)) > 0 {
		text = "at least " + text
	}
	if backlog := g.Snapshot.Counters.PurgeBacklog; backlog != nil && count > 0 {
		return fmt.Sprintf("(%s), oldest %s, purge backlog %d", text, words.Span(oldest), *backlog)
	}
	return "(" + text + ")"
}

var isolations = map[string]string{"": "?", "REPEATABLE READ": "RR", "READ COMMITTED": "RC", "READ UNCOMMITTED": "RU", "SERIALIZABLE": "SER"}

func rank(g *diagnose.Graph, s *model.Session, order string) float64 {
	switch order {
	case "wait":
		if w := g.Wait(s.ID); w != nil {
			return w.Age.About()
		}
		return -1
	case "locked":
		return float64(s.Trx.RowsLocked())
	case "changed":
		return float64(s.Trx.Changed)
	}
	return s.Trx.Age.About()
}

func state(g *diagnose.Graph, s *model.Session, limits model.Limits) Line {
	switch w := g.Wait(s.ID); {
	case w != nil:
		return alarm(limits.Overdue(w)).Say("wait " + timeCell(w.Age))
	case s.RollsBack():
		return Warn.Say("rolling back")
	case s.Trx != nil && s.Trx.Prepared:
		return Warn.Say("prepared")
	case s.Role == model.Detached:
		return Plain.Say("detached")
	case !s.Time.Bounded():
		return Plain.Say(cmp.Or(activity(s), "?"))
	}
	return Plain.Say(strings.TrimSpace(cmp.Or(activity(s), "active") + " " + words.Span(s.Time.About())))
}

// brief fits any count into six columns.
func brief(n int64) string {
	switch {
	case n < 1e6:
		return strconv.FormatInt(n, 10)
	case n < 1e9:
		return fmt.Sprintf("%.1fM", math.Floor(float64(n)/1e5)/10)
	}
	return fmt.Sprintf("%.1fG", float64(n)/1e9)
}
