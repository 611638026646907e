package source_test

import (
	"fmt"
	"strings"
	"testing"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/scene"
	"locktop/model"
	"locktop/source"
)

// testLockingStatements gives the least that each holder's script must get. The judge finds the true statement by itself.
func testLockingStatements(t *testing.T, court *scene.Court) {
	const (
		wantsStock = "; B: UPDATE stock SET qty = 9 WHERE id = 1"
		audit      = "; INSERT INTO orders (id) VALUES (3)"
	)
	textless := lab.NotKnown
	if court.Version == "9" {
		textless = lab.Right
	}
	pointed := lab.RightGuess
	if court.IsMySQL8() {
		pointed = lab.Right
	}
	for script, want := range map[string]lab.Outcome{
		"BEGIN; SELECT * FROM stock WHERE id = 5 LIMIT 1 FOR UPDATE; SELECT * FROM stock WHERE id = 1 LIMIT 1 FOR UPDATE" + wantsStock: lab.Right,
		"BEGIN; UPDATE slot SET qty = 1 WHERE tenant = 1 AND id = 1; UPDATE slot SET qty = 1 WHERE tenant = 1 AND id = 2;" +
			"B: DELETE FROM slot WHERE tenant = 1 AND id = 2": lab.Right,
		"BEGIN; SELECT (wide) FROM stock WHERE id = 1 FOR UPDATE" + audit + wantsStock:                                                                        pointed,
		`BEGIN; SELECT * FROM stock WHERE id = 1 AND NOT note <=> 'O\'Brien' FOR UPDATE` + audit + wantsStock:                                                 lab.Right,
		"SET autocommit = 0; /*!50000 DELETE FROM stock WHERE id = 1 */; SET autocommit = 0" + audit + wantsStock:                                             lab.Right,
		"BEGIN; SELECT * FROM stock WHERE id = 1; (prepared) UPDATE stock SET qty = 1 WHERE id = 1" + wantsStock:                                              textless,
		"BEGIN; UPDATE stock SET qty = 1 WHERE id = 1; (chatters)" + audit + wantsStock:                                                                       lab.NotKnown,
		"SET autocommit = 0; LOCK TABLES stock WRITE; DELETE FROM stock WHERE id = 1 AND qty = 7; UNLOCK TABLES; DELETE FROM stock WHERE id = 1" + wantsStock: lab.Right,
		"BEGIN; DELETE FROM stock WHERE id = 1; PREPARE p FROM 'DO 1'; DROP PREPARE p; UPDATE stock SET qty = 1" + wantsStock:                                 lab.Right,
	} {
		verdict, err := court.Try(t.Context(), scene.Parse(script), court.Roots(t.Context()))
		if err != nil || len(verdict.Statements) != 1 || verdict.Statements[0] != want {
			t.Errorf("%s: %v, want %v; %s %v", script, verdict.Statements, want, verdict.Detail, err)
		}
	}
}

func testEachModeHasItsOwnStatement(t *testing.T, court *scene.Court) {
	const script = "BEGIN; SELECT * FROM stock WHERE id = 4 FOR UPDATE; UPDATE stock SET qty = 1 WHERE id = 5;" +
		"B: INSERT INTO stock (id) VALUES (4); C: DELETE FROM stock WHERE id = 5"
	verdict, err := court.Try(t.Context(), scene.Parse(script), court.Roots(t.Context()))
	if err != nil || fmt.Sprint(verdict.Statements) != "[right right]" {
		t.Errorf("%v: %s %v", verdict.Statements, verdict.Detail, err)
	}
}

func testStepsWithAutocommitOff(t *testing.T, server *lab.Server, live source.Source) {
	stage := labtest.Stage(t, server)
	sell := func(id int) string { return fmt.Sprintf("UPDATE stock SET qty = 0 WHERE id = %d", id) }
	a, b := stage.Connect("app", "SET autocommit = 0"), stage.Connect("app", "SET autocommit = 0")
	if server.IsMySQL8() { // which shows it even when the history has lost the SET
		for range 10 {
			a.Run("COMMIT")
			b.Run("COMMIT")
		}
	}
	a.Run(sell(1))
	b.Run(sell(2))
	a.Block(sell(2))
	b.Collide(sell(1))
	var got []string
	for _, step := range look(t, live).Snapshot.Deadlocks[0].Steps {
		got = append(got, fmt.Sprint(step.Statement, keysOf(step.Took)))
	}
	if want := []string{sell(1) + "[id=1]", sell(2) + "[id=2]", sell(2) + "[]", sell(1) + "[]"}; fmt.Sprint(got) != fmt.Sprint(want) {
		t.Errorf("the steps:\n%s", strings.Join(got, "\n"))
	}
}

func keysOf(locks []model.Lock) (keys []string) {
	for _, lock := range locks {
		keys = append(keys, lock.Key)
	}
	return keys
}
