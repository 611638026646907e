package report

import (
	"strings"
	"testing"

	"locktop/internal/lab/labtest"
	"locktop/model"
)

func crossing(caller, condition, index string) model.Deadlock {
	party := func(id, place, index string) model.Party {
		wants := model.Lock{Kind: model.KindRow, Object: "wiki.category", Index: index, Mode: "X,REC_NOT_GAP", Place: place}
		return model.Party{Connection: id, Wants: &wants, Statement: model.SQL("UPDATE /* " + caller + " */ category SET n = 1 WHERE " + condition)}
	}
	return model.Deadlock{Parties: []model.Party{party("1", "a", "cat_title"), party("2", "b", index)}}
}

func TestOneBugIsOneEntry(t *testing.T) {
	var out strings.Builder
	w := Deadlocks{Out: &out, Width: 200, Counted: 154}
	for _, d := range []model.Deadlock{
		crossing("Page::count", "t = 'A'", "cat_title"), crossing("Page::count", "t IN ('A', 'B')", "cat_title"),
		crossing("Page::count", "t = 'B'", "PRIMARY"), crossing("Page::move", "t = 'A'", "cat_title"),
	} {
		labtest.Check(t, w.Add(d))
	}
	labtest.Check(t, w.Close(""))
	list, _, _ := strings.Cut(out.String(), "== ")
	labtest.Contains(t, list, "Caught 4 of 154 deadlocks, from 2 bugs.", "1  3 times: opposite-order on wiki.category, at Page::count", "the index cat_title")
	if fixes, examples := strings.Count(list, "Fix"), strings.Count(out.String(), "== "); fixes != 2 || examples != 2 {
		t.Error(out.String())
	}
}
