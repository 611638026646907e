package source_test

import (
	"slices"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/model"
)

// testHolders compares each answer with what an ALTER then really does.
func testHolders(t *testing.T, server *lab.Server) {
	live := open(t, server.Settings())
	for name, statements := range map[string][]string{
		"a reader":        {"BEGIN", "SELECT qty FROM stock WHERE id = 1"},
		"through a view":  {"BEGIN", "SELECT * FROM plenty"},
		"a child's write": {"BEGIN", "INSERT INTO line VALUES (1, 1)"},
		"LOCK TABLES":     {"LOCK TABLES stock READ"},
		"another table":   {"BEGIN", "SELECT id FROM orders WHERE id = 10"},
		"committed":       {"BEGIN", "SELECT qty FROM stock WHERE id = 1", "COMMIT"},
	} {
		t.Run(name, func(t *testing.T) {
			stage := labtest.Stage(t, server)
			stage.Do("CREATE VIEW shop.plenty AS SELECT id FROM shop.stock WHERE id < 3",
				"CREATE TABLE shop.line (id INT PRIMARY KEY, stock_id INT, FOREIGN KEY (stock_id) REFERENCES shop.stock (id))")
			holder := stage.Connect("app", statements...)
			time.Sleep(120 * time.Millisecond) // for innodb_trx to refresh
			holders, err := live.Holders(t.Context(), []string{"stock"})
			labtest.Check(t, err)
			at := slices.IndexFunc(holders.Holders, func(h model.Holder) bool { return h.Session.ID == holder.ID })
			alter := stage.Connect("deploy", "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1")
			waited := alter.Start("ALTER TABLE stock ADD note TEXT").Result() != nil
			if waited && at < 0 || !waited && at >= 0 && holders.Holders[at].Evidence == "" || len(holders.Holders) > 1 {
				t.Errorf("the ALTER waited: %t, but the holders are %+v", waited, holders)
			}
		})
	}
	if _, err := live.Holders(t.Context(), []string{"shop.stokc"}); err == nil {
		t.Error("a misspelt table is not an error")
	}
}
