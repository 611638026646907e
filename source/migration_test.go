package source_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/link"
	"locktop/internal/report"
	servers "locktop/internal/server"
	"locktop/model"
)

var migratedSchema = []string{
	"CREATE TABLE part (id INT PRIMARY KEY, stock_id INT, FOREIGN KEY (stock_id) REFERENCES stock (id))",
	"CREATE TABLE spare (id INT PRIMARY KEY, n INT)", "INSERT INTO spare VALUES (1, 1)",
	"CREATE TABLE sale (id INT)", "CREATE TABLE refund (id INT)", "CREATE TABLE relay (id INT)", "CREATE TABLE stamped (id INT)",
	"CREATE TRIGGER sold AFTER INSERT ON sale FOR EACH ROW " + lab.Sell,
	"CREATE TRIGGER relayed AFTER INSERT ON relay FOR EACH ROW BEGIN SET @n = 1; INSERT INTO sale VALUES (NEW.id); END",
	"CREATE TRIGGER refunded AFTER INSERT ON refund FOR EACH ROW BEGIN IF NEW.id > 0 THEN " + lab.Sell + "; END IF; END",
	"CREATE TRIGGER stamp BEFORE INSERT ON stamped FOR EACH ROW SET NEW.id = 1",
	"CREATE VIEW sales AS SELECT * FROM sale", "CREATE VIEW plenty AS SELECT * FROM stock",
	"CREATE TABLE by_id (id INT PRIMARY KEY, qty INT NOT NULL) PARTITION BY HASH (id) PARTITIONS 1",
	"CREATE TABLE hits (n INT) ENGINE = MyISAM", "INSERT INTO hits VALUES (1)",
	"CREATE PROCEDURE nap() DO SLEEP(3600)",
	"CREATE FUNCTION unit() RETURNS INT DETERMINISTIC RETURN 1",
	"CREATE FUNCTION sell() RETURNS INT DETERMINISTIC BEGIN " + lab.Sell + "; RETURN 1; END",
	"CREATE VIEW selling AS SELECT sell() AS sold",
}

// Each migration runs on a connection of its own. Those that change what a holder needs come last.
var migrations = [][]string{
	{"SET @m = (SELECT qty FROM stock WHERE id = 1 FOR UPDATE)"},
	{"SET @m = (SELECT qty FROM stock WHERE id = 1)"},
	{"DO (SELECT qty FROM stock WHERE id = 1 FOR UPDATE)"},
	{"SELECT * FROM stock WHERE id = 1"},
	{"SELECT * FROM (SELECT * FROM stock) d WHERE id = 1 FOR UPDATE"},
	{"SET SESSION TRANSACTION ISOLATION LEVEL SERIALIZABLE", "BEGIN", "SELECT * FROM stock WHERE id = 1", "COMMIT"},
	{"SELECT sell()"}, {"SELECT * FROM selling"}, {"DO GET_LOCK('nightly', 3600)"},
	{"SHOW CREATE TABLE stock"}, {"PREPARE s FROM 'SELECT * FROM stock'"},
	{"FLUSH TABLES"}, {"FLUSH TABLES stock"}, {"SET GLOBAL read_only = 1", "SET GLOBAL read_only = 0"},
	{"INSERT INTO sale VALUES (1)"}, {"INSERT INTO sales VALUES (1)"}, {"INSERT INTO relay VALUES (1)"}, {"INSERT INTO refund VALUES (1)"},
	{"DELETE FROM sale"}, {"INSERT INTO stamped VALUES (1)"}, {"INSERT INTO part VALUES (1, 1)"},
	{"UPDATE plenty SET qty = 0 WHERE id = 1"}, {"UPDATE hits SET n = 2"}, {"UPDATE spare SET n = (SELECT qty FROM stock WHERE id = 1)"},
	{"LOCK TABLES sale WRITE", "UNLOCK TABLES"}, {"LOCK TABLES stock READ", "UNLOCK TABLES"}, {"LOCK TABLES spare WRITE", "UNLOCK TABLES"},
	{"CREATE TABLE c1 (LIKE stock)"}, {"CREATE TABLE c2 (SELECT * FROM stock)"}, {"CREATE TABLE c3 AS TABLE stock"}, {"CREATE TABLE c4 SELECT sell()"},
	{"CREATE TABLE c5 (id INT, FOREIGN KEY (id) REFERENCES stock (id))", "INSERT INTO c5 VALUES (1)"},
	{"CREATE TABLE c6 (id INT)", "INSERT INTO c6 VALUES (1)"},
	{"CREATE TABLE c7 (id INT)", "CREATE TRIGGER late AFTER INSERT ON c7 FOR EACH ROW " + lab.Sell, "INSERT INTO c7 VALUES (1)"},
	{"CREATE VIEW v1 AS SELECT * FROM stock", "UPDATE v1 SET qty = 0 WHERE id = 1"},
	{"ALTER TABLE spare ADD note INT"}, {"ALTER TABLE stock COMMENT ''"}, {"ALTER TABLE part COMMENT ''"},
	{"OPTIMIZE TABLE spare, stock"}, {"REPAIR TABLE spare, hits"}, {"ANALYZE TABLE stock"},
	{"ALTER TABLE by_id EXCHANGE PARTITION p0 WITH TABLE stock"},
	{"ALTER TABLE sale RENAME renamed", "INSERT INTO renamed VALUES (1)"},
	{"ALTER DATABASE CHARACTER SET utf8mb4"},
	{"CREATE PROCEDURE fresh() DO 1"}, {"DROP PROCEDURE nap"}, {"DROP FUNCTION unit"}, {"DROP TRIGGER stamp"},
	{"DROP DATABASE shop"},
}

// holding has a script for each kind of holder.
var holding = map[string][]string{
	"a writer":        {"A BEGIN", "A " + lab.Sell},
	"a reader":        {"A BEGIN", "A SELECT qty FROM stock WHERE id = 1"},
	"a shared reader": {"A BEGIN", "A SELECT qty FROM stock WHERE id = 1 LOCK IN SHARE MODE"},
	"long work": {
		"A~ SELECT SLEEP(3600) FROM stock WHERE id = 1", "B~ SELECT SLEEP(3600) FROM hits", "C~ CALL nap()", "D DO GET_LOCK('nightly', 0)",
	},
	"a function's caller": {"A BEGIN", "A SELECT unit()"},
	"LOCK TABLES":         {"A LOCK TABLES stock WRITE"},
	"a waiting ALTER":     {"A BEGIN", "A SELECT qty FROM stock WHERE id = 1", "B~ ALTER TABLE stock ADD note INT"},
	"a waiting read lock": {"A~ UPDATE orders SET status = SLEEP(3600) WHERE id = 10", "B~ FLUSH TABLES WITH READ LOCK"},
	"a held read lock":    {"A FLUSH TABLES WITH READ LOCK", "B~ UPDATE orders SET status = '' WHERE id = 10"},
	"a stuck flush":       {"A~ SELECT SLEEP(3600) FROM stock WHERE id = 1", "B& FLUSH TABLES"},
}

func planOf(statements ...string) (plan []model.Planned) {
	for i, statement := range statements {
		plan = append(plan, model.Planned{Line: i + 1, Statement: model.SQL(statement), Schema: "shop"})
	}
	return plan
}

// The server is the judge: whatever was cleared is run, and must not wait.
func TestWhatIsClearDoesNotWait(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		names := []string{"a writer", "long work", "a waiting read lock"}
		if labtest.Full() {
			names = slices.Sorted(maps.Keys(holding))
		}
		for _, name := range names {
			stage, l := labtest.Stage(t, server), labtest.Link(t, server.Settings())
			l.Slack = time.Minute
			live := servers.SourceOf(l)
			stage.Connect("deploy", migratedSchema...).Leave()
			if stage.Script(holding[name]...); name == "a stuck flush" && server.Version != lab.MariaDB { // whose FLUSH does not wait
				stage.Until("the flush to wait", func() bool { return stage.Stalled(0) > 0 })
			}
			labtest.Check(t, stage.Err)
			answer, err := live.Holders(t.Context(), nil, planOf(slices.Concat(migrations...)...)...)
			labtest.Check(t, err)
			// A spare connection reads mysql.proc as it opens, for which 5.7's CREATE PROCEDURE would wait a moment.
			l.Close()
			stage.Until("locktop to have gone", func() bool { return stage.Connections("info LIKE '"+link.Tag+"%'") == 0 })
			cleared, first := 0, 0
			for _, migration := range migrations {
				isClear := answer.Blind == nil
				for step := first; step < first+len(migration); step++ {
					stopped := slices.ContainsFunc(answer.Holders, func(h model.Holder) bool { return slices.Contains(h.Stops, step) })
					isClear = isClear && !stopped && answer.Plan[step].Unchecked.IsZero()
				}
				if first += len(migration); !isClear {
					continue
				}
				cleared++
				deploy := stage.Connect("deploy")
				// An error, as for a form that this release lacks, is no wait.
				if at := slices.IndexFunc(migration, deploy.Waits); at >= 0 {
					t.Errorf("beside %s, this was cleared and then waited: %s %v", name, migration[at], stage.States("id = "+deploy.ID))
				}
				deploy.Leave()
			}
			t.Logf("beside %s, %d of %d were cleared", name, cleared, len(migrations))
			if name == "a writer" && cleared < 2 {
				t.Errorf("it clears next to nothing:\n%s", report.Holders(answer, 200))
			}
			labtest.Check(t, stage.Close())
		}
	})
}

func TestWhatIsNotClearSaysWhy(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		stage := labtest.Stage(t, server)
		stage.Connect("deploy", migratedSchema...).Leave()
		watcher, err := server.Watcher()
		labtest.Check(t, err)
		defer neverWaits(t, server)()
		verdict := func(statement string) string {
			answer, err := open(t, watcher).Holders(t.Context(), nil, planOf(statement)...)
			labtest.Check(t, err)
			return fmt.Sprint(report.HoldersState(answer), " ", strings.Join(strings.Fields(report.Holders(answer, 200)), " "))
		}
		const write = "INSERT INTO relay VALUES (1)"
		labtest.Contains(t, verdict(write), "UNKNOWN", "TRIGGER ON `shop`.* TO")
		stage.Do("GRANT SELECT ON shop.* TO dba")
		labtest.Contains(t, verdict(write), "UNKNOWN", "GRANT TRIGGER ON `shop`.*")
		stage.Do("GRANT TRIGGER, SHOW VIEW ON shop.* TO dba")
		labtest.Contains(t, verdict(write), "OK Clear")
		for statement, why := range map[string]string{
			"INSERT INTO refund VALUES (1)": "in the trigger refunded", "SELECT * FROM selling": "it calls sell", "UPDATE hits SET n = 1": "not an InnoDB table",
			"FLUSH TABLES": "whole server", "DO GET_LOCK('a', 1)": "GET_LOCK waits",
		} {
			labtest.Contains(t, verdict(statement), "UNKNOWN", why)
		}
		stage.Script(holding["a waiting ALTER"]...)
		labtest.Contains(t, verdict(write), "CRITICAL")
	})
}
