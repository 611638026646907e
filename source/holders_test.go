package source_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/report"
	"locktop/model"
)

var holdersSchema = []string{
	"CREATE VIEW shop.plenty AS SELECT id FROM shop.stock WHERE id < 3",
	"CREATE TABLE shop.line (id INT PRIMARY KEY, stock_id INT, FOREIGN KEY (stock_id) REFERENCES shop.stock (id))",
	"CREATE TRIGGER shop.paid AFTER UPDATE ON shop.payments FOR EACH ROW UPDATE shop.stock SET qty = 0 WHERE id = 0",
	"CREATE FUNCTION shop.left_over() RETURNS INT READS SQL DATA RETURN (SELECT qty FROM shop.stock WHERE id = 1)",
}

// TestHolders compares each answer with what an ALTER then really does. The account has only the README's grants.
func TestHolders(t *testing.T) {
	labtest.Each(t, lab.Versions, nil, func(t *testing.T, server *lab.Server) {
		settings, err := server.Watcher()
		labtest.Check(t, err)
		defer neverWaits(t, server)()
		stage := labtest.Stage(t, server)
		stage.Do(holdersSchema...)
		live, holder := open(t, settings), stage.Connect("app")
		alter := stage.Connect("deploy", "SET lock_wait_timeout = 1, innodb_lock_wait_timeout = 1")
		for name, c := range map[string]struct {
			statements []string
			// clear is set where a server with a statement history must know that the way is clear.
			clear bool
		}{
			"a reader":          {statements: []string{"BEGIN", "SELECT qty FROM stock WHERE id = 1"}},
			"through a view":    {statements: []string{"BEGIN", "SELECT * FROM plenty"}},
			"a child's write":   {statements: []string{"BEGIN", "INSERT INTO line VALUES (1, 1)"}},
			"a cut statement":   {statements: []string{"BEGIN", "SELECT " + strings.Repeat("qty, ", 300) + "id FROM stock"}},
			"an escaped quote":  {statements: []string{"BEGIN", `SELECT 'O\'Brien' FROM stock`}},
			"ANSI quotes":       {statements: []string{"SET sql_mode = 'ANSI_QUOTES'", "BEGIN", `SELECT qty FROM "stock"`}},
			"a function":        {statements: []string{"BEGIN", "SELECT left_over()"}},
			"an idle trigger":   {statements: []string{"BEGIN", "UPDATE payments SET amount = 1 WHERE id = 0"}},
			"EXECUTE":           {statements: []string{"PREPARE s FROM 'SELECT qty FROM stock'", "BEGIN", "EXECUTE s"}},
			"another schema":    {statements: slices.Concat([]string{"USE mysql", "BEGIN", "SELECT qty FROM shop.stock"}, slices.Repeat([]string{"DO 1"}, 10))},
			"LOCK TABLES":       {statements: []string{"LOCK TABLES stock READ"}},
			"LOCK TABLES, long": {statements: append([]string{"LOCK TABLES stock WRITE"}, slices.Repeat([]string{"DO 1"}, 10)...)},
			"another table":     {statements: []string{"BEGIN", "SELECT id FROM orders WHERE id = 10"}, clear: true},
			"committed":         {statements: []string{"BEGIN", "SELECT qty FROM stock WHERE id = 1", "COMMIT"}, clear: true},
		} {
			holder.Run(c.statements...)
			holders, err := live.Holders(t.Context(), []string{"stock"})
			labtest.Check(t, err)
			listed := slices.ContainsFunc(holders.Holders, func(h model.Holder) bool { return h.Session.ID == holder.ID })
			// MariaDB can give up at once, which saves a second for each case.
			statement := "ALTER TABLE stock COMMENT ''"
			if server.Version == lab.MariaDB {
				statement = "ALTER TABLE stock NOWAIT FORCE"
			}
			waited := alter.Start(statement).Result() != nil
			mayErr := server.Version == lab.MariaDB && name == "another table"
			if waited && !listed || c.clear && (waited || len(holders.Holders) > 0 && !mayErr) {
				t.Errorf("%s: the ALTER waited: %t, but the holders are %+v", name, waited, holders)
			}
			holder.Run("UNLOCK TABLES", "ROLLBACK", "USE shop", "SET sql_mode = DEFAULT")
		}
		if _, err := live.Holders(t.Context(), []string{"shop.stokc"}); err == nil {
			t.Error("a misspelt table is not an error")
		}

		tables := 30
		if labtest.Full() {
			tables = 10_000
		}
		for i := range tables {
			stage.Do(fmt.Sprintf("CREATE TABLE shop.`t-%d` (id INT PRIMARY KEY)", i))
		}
		reader := stage.DDLQueue(1).Roots[0]
		for table, want := range map[string]bool{"shop.orders": true, "t-7": server.Version == lab.MariaDB} {
			start := time.Now()
			holders, err := live.Holders(t.Context(), []string{table})
			t.Logf("%s among %d tables: %v", table, tables, time.Since(start))
			listed := slices.ContainsFunc(holders.Holders, func(h model.Holder) bool { return h.Session.ID == reader })
			if err != nil || holders.Blind != nil || listed != want {
				t.Errorf("%s, beside a pending ALTER: %+v, %v", table, holders, err)
			}
		}
	})
}

// neverWaits watches the statements of the README's account until it is told to stop. None may wait for a lock, or still be running then.
func neverWaits(t *testing.T, server *lab.Server) (stop func()) {
	stage, stopping, stopped := server.NewStageOf(nil), make(chan struct{}), make(chan struct{})
	go func() {
		defer close(stopped)
		for {
			// Such a wait lasts for the whole second of locktop's lock timeout.
			for statement, state := range stage.States("user = 'dba' AND " + lab.WaitsAboveInnoDB) {
				t.Errorf("a statement of locktop's is in the state %q: %s", state, statement)
			}
			select {
			case <-stopping:
				return
			case <-time.After(300 * time.Millisecond):
			}
		}
	}()
	return func() {
		close(stopping)
		<-stopped
		if stage.Connections("user = 'dba' AND command = 'Query' AND time > 1") > 0 {
			t.Error("a statement of locktop's has outlived its reading")
		}
		labtest.Check(t, stage.Close())
	}
}

// TestMigrations compares the answer for each statement with what it then really does.
func TestMigrations(t *testing.T) {
	const child = "CREATE TABLE part (id INT PRIMARY KEY, stock_id INT, FOREIGN KEY (stock_id) REFERENCES stock (id))"
	statements := []string{
		"ALTER TABLE stock COMMENT ''", "ALTER TABLE payments COMMENT ''", "REPLACE INTO stock VALUES (1, 1)", child, "CREATE TABLE copied LIKE stock",
		"UPDATE stock SET qty = 0 WHERE id = 1",
	}
	if labtest.Full() {
		statements = append(statements, "CREATE INDEX by_qty ON stock (qty)", "CREATE VIEW low AS SELECT * FROM stock", "RENAME TABLE stock TO old, old TO stock",
			"CREATE TRIGGER late AFTER DELETE ON stock FOR EACH ROW BEGIN SET @a = 1; END", "ALTER TABLE payments ADD FOREIGN KEY (amount) REFERENCES stock (id)",
			"CREATE TABLE taken AS SELECT * FROM stock", "DROP TABLE IF EXISTS nothing", "TRUNCATE stock", "DROP DATABASE shop")
	}
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		for _, held := range []string{"SELECT qty FROM stock WHERE id = 1", lab.Sell} {
			stage, live := labtest.Stage(t, server), open(t, server.Settings())
			holder := stage.Connect("app", "BEGIN", held)
			var plan []model.Planned
			for _, statement := range append(statements, "CALL tidy()", "ALTER TABLE stokc FORCE", "ALTER TABLE part FORCE") {
				plan = append(plan, model.Planned{Statement: model.SQL(statement)})
			}
			holders, err := live.Holders(t.Context(), nil, plan...)
			labtest.Check(t, err)
			for i, step := range holders.Plan {
				hidesRoutines := step.Statement == "DROP DATABASE shop" && !holders.Caveat.IsZero()
				if unknown := i == len(statements) || i == len(statements)+1 || hidesRoutines; unknown != (!step.Unchecked.IsZero()) {
					t.Errorf("%+v", step)
				}
			}
			for i, statement := range statements {
				stopped := len(holders.Holders) == 1 && holders.Holders[0].Session.ID == holder.ID && slices.Contains(holders.Holders[0].Stops, i)
				waited := stage.Waits(statement)
				// A default MariaDB cannot say which tables a transaction has used.
				if waited && !stopped || stopped && !waited && server.IsMySQL8() {
					t.Errorf("beside %s, %s waited: %t, but the holders are %+v", held, statement, waited, holders.Holders)
				}
			}
			labtest.Check(t, stage.Close())
		}
	})
}

func TestADDLWouldBreakADump(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage, live := labtest.Stage(t, server), open(t, server.Settings())
		stage.WithArchive()
		running := stage.DumpArchive("--single-transaction")
		holders, err := live.Holders(t.Context(), []string{"shop.orders"})
		labtest.Check(t, err)
		labtest.Contains(t, report.Holders(holders, 200), "Not clear", "dump in progress", "1412")
		stage.Connect("deploy", "ALTER TABLE orders MODIFY user_id BIGINT")
		labtest.Contains(t, fmt.Sprint(running.Finish()), "1412")
	})
}

// No list says which rows a statement will want, so whoever has locked any may be in its way.
func TestAMigrationsWrites(t *testing.T) {
	labtest.Each(t, []string{"8.4"}, nil, func(t *testing.T, server *lab.Server) {
		for held, statement := range map[string]string{
			"UPDATE stock SET qty = 1":                              "INSERT INTO stock VALUES (5000, 1)",
			"SELECT qty FROM stock WHERE id = 1 LOCK IN SHARE MODE": lab.Sell,
			lab.Sell:                        "INSERT INTO part VALUES (2, 1)",
			"DELETE FROM part WHERE id = 1": "DELETE FROM stock WHERE id = 1",
		} {
			stage, live := labtest.Stage(t, server), open(t, server.Settings())
			stage.Connect("deploy", "CREATE TABLE part (id INT PRIMARY KEY, stock_id INT, FOREIGN KEY (stock_id) REFERENCES stock (id) ON DELETE CASCADE)", "INSERT INTO part VALUES (1, 1)")
			stage.Connect("app", "BEGIN", held)
			holders, err := live.Holders(t.Context(), nil, model.Planned{Statement: "DROP TABLE IF EXISTS user"}, model.Planned{Statement: model.SQL(statement)})
			labtest.Check(t, err)
			labtest.Contains(t, report.Holders(holders, 200), "could wait for 1 connection", "schema      shop")
			mistyped, err := live.Holders(t.Context(), nil, model.Planned{Statement: "DROP TABLE IF EXISTS stock", Schema: "shpo"})
			labtest.Check(t, err)
			labtest.Contains(t, report.Holders(mistyped, 200), "Not known", "there is shop.stock")
			if !stage.Waits(statement) {
				t.Errorf("%s does not wait for %s", statement, held)
			}
			labtest.Check(t, stage.Close())
		}
	})
}
