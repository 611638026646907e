package redact

import (
	"encoding/json"
	"strings"
	"testing"

	"locktop/model"
)

func text(value any) string {
	encoded, _ := json.Marshal(value)
	return string(encoded)
}

// everything puts a statement and a key everywhere that one can be.
func everything(level Level, sql, key string) string {
	lock := model.Lock{Kind: model.KindRow, Key: key, Hex: key}
	session := model.Session{ID: "1", Statement: sql, Earlier: []model.Statement{{SQL: sql}}}
	s := &model.Snapshot{
		Sessions: []model.Session{session}, Prepared: []string{key},
		Waits: []model.Wait{{Waiter: "2", Blockers: []string{"1"}, Lock: lock}, {Waiter: "3", Blockers: []string{"1"}, Lock: model.Lock{Kind: model.KindNamed, Object: key}}},
		Deadlocks: []model.Deadlock{{
			Raw:     "MySQL thread id 1, query id 2 localhost app\n" + sql + "\n*** WE ROLL BACK TRANSACTION (1)\n0: len 4; hex 00; asc " + key,
			Parties: []model.Party{{Statement: sql, Earlier: []string{sql}, Wants: &lock, Holds: []model.Held{{Lock: lock}}}},
		}},
	}
	before := text(s)
	masked := level.Snapshot(s)
	all := text(masked) + text(model.Analyze(masked, model.DefaultLimits()).Roots) +
		text(level.Details(model.Details{Statement: sql, Earlier: session.Earlier})) + text(level.Kill(model.Kill{Target: model.Target{Session: session}})) +
		text(level.Plan(model.Plan{Statement: sql, Columns: []string{"operator info"}, Steps: []model.PlanStep{{Cells: []string{sql}}}}))
	if text(s) != before {
		return "the original was changed: hunter2"
	}
	return all
}

func TestValues(t *testing.T) {
	all := everything(Values, "UPDATE users SET mail = 'hunter2' /* hunter2 */ WHERE id = 4242", "(user_id=4242, code='a=b, hunter2')")
	if strings.Contains(all, "hunter2") || strings.Contains(all, "4242") || !strings.Contains(all, "(user_id=?, code=?)") || !strings.Contains(all, "UPDATE users SET mail = ?") {
		t.Error(all)
	}
}

func TestPasswordsAreAlwaysMasked(t *testing.T) {
	all := everything(Passwords, "CREATE USER 'app'@'%' IDENTIFIED BY 'hunter2'", "id=7")
	if strings.Contains(all, "hunter2") || !strings.Contains(all, "'app'") || !strings.Contains(all, "id=7") {
		t.Error(all)
	}
}

func FuzzValues(f *testing.F) {
	f.Add(`a\`, "x=")
	f.Add("'", "\n*** (1) TRANSACTION:\n")
	f.Fuzz(func(t *testing.T, before, after string) {
		literal := "'" + strings.NewReplacer("'", "''", `\`, `\\`).Replace(before+"hunter2"+after) + "'"
		if all := everything(Values, "SELECT "+literal, "k="+literal); strings.Contains(all, "hunter2") {
			t.Fatal(all)
		}
	})
}
