package killing

import (
	"strings"
	"testing"
	"time"

	"locktop/model"
)

// Where transactions cannot be read, only a session that has not moved may be killed.
func TestRecheckWithoutTransactions(t *testing.T) {
	then := model.Session{ID: "7", Statement: "UPDATE t SET a = 1", Seconds: 30, Trx: &model.Transaction{ID: "5"}}
	for want, now := range map[string]model.Session{
		"":                   {ID: "7", Statement: "UPDATE t SET a = 1", Seconds: 40},
		"run something":      {ID: "7", Statement: "UPDATE t SET a = 1", Seconds: 3},
		"has run something":  {ID: "7", Statement: "UPDATE t SET a = 2", Seconds: 40},
		"another connection": {ID: "7", User: "other", Statement: "UPDATE t SET a = 1", Seconds: 40},
		"system":             {ID: "7", Role: model.System},
		"already gone":       {ID: "8"},
	} {
		fresh := &model.Snapshot{TakenAt: time.Unix(10, 0), Sessions: []model.Session{now}, Notices: []model.Notice{{Section: model.SectionTransactions}}}
		if got := Changed((model.Target{Session: then, SeenAt: time.Unix(0, 0)}), fresh, model.KillConnection); !strings.Contains(got, want) || want == "" && got != "" {
			t.Errorf("%q, want %q", got, want)
		}
	}
}
