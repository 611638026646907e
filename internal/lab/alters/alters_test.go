package alters

import (
	"bytes"
	"encoding/json"
	"os"
	"os/exec"
	"strings"
	"testing"

	"locktop/internal/cli"
	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	"locktop/internal/server"
	"locktop/model"
)

func TestMain(m *testing.M) { os.Exit(labtest.Share(m)) }

func open(t *testing.T, on *lab.Server) *server.Server {
	t.Helper()
	locktop, err := server.Open(t.Context(), on.Settings())
	labtest.Check(t, err)
	t.Cleanup(func() { locktop.Close() })
	return locktop
}

func TestNoAlterThatBlocksIsCalledHarmless(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, on *lab.Server) {
		court := &Court{Lab: on, Locktop: open(t, on), Log: t.Output()}
		for seed := range uint64(200) {
			labtest.Check(t, court.Try(t.Context(), Generate(seed)))
		}
		if s := court.Score; s.Harmless > 0 || s.Judged < 100 || 20*(s.NotKnown+s.Alarms+s.OtherWay) > s.Judged {
			t.Error(s)
		}
	})
}

var large = []string{
	"DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop",
	"CREATE TABLE shop.digits (d INT PRIMARY KEY)", "INSERT INTO shop.digits VALUES (0),(1),(2),(3),(4),(5),(6),(7),(8),(9)",
	"CREATE TABLE shop.item (id INT PRIMARY KEY, n INT)", "INSERT INTO shop.item SELECT n, n FROM " + lab.Numbers(5), "ANALYZE TABLE shop.item",
}

type told struct {
	Algorithm, Safer string
	BlocksWrites     *bool `json:"blocks_writes"`
}

func holders(t *testing.T, code int, script string, flags ...string) (last told, text string) {
	t.Helper()
	var out bytes.Buffer
	if got := cli.Run(t.Context(), append([]string{"holders", "-Dshop", "--sql=-", "--json"}, flags...), strings.NewReader(script), &out, &out); got != code {
		t.Fatalf("%s: exit %d, want %d:\n%s", script, got, code, &out)
	}
	var answer struct{ Statements []told }
	labtest.Check(t, json.Unmarshal(out.Bytes(), &answer))
	return answer.Statements[len(answer.Statements)-1], out.String()
}

func TestAMigrationThatBlocksIsNotClearAndItsSaferFormWorks(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, on *lab.Server) {
		stage := on.NewStageOf(large)
		const widen = "ALTER TABLE item MODIFY n BIGINT COMMENT 'it''s $(wide)'"
		holders(t, 0, "ALTER TABLE item ADD note TEXT; ALTER TABLE digits MODIFY d BIGINT; CREATE TABLE t (n INT); ALTER TABLE t MODIFY n BIGINT", on.Flags()...)
		holders(t, 0, widen, append(on.Flags(), "--allow-blocking")...)
		holders(t, 0, widen+", LOCK=NONE", on.Flags()...)
		for _, blocks := range []string{
			"UPDATE item SET n = 0", "UPDATE item SET n = 0 LIMIT 1000000", "CREATE TABLE twin AS SELECT * FROM item",
			"LOCK TABLES item WRITE; ALTER TABLE item ADD KEY (n)", "CREATE TEMPORARY TABLE item (n INT); DROP TEMPORARY TABLE item; " + widen,
		} {
			holders(t, 2, blocks, on.Flags()...)
		}
		holders(t, 3, "UPDATE item JOIN digits ON d = n SET n = 0", on.Flags()...)
		holders(t, 3, "UPDATE item SET n = 0 WHERE id > 0", on.Flags()...)
		holders(t, 0, "UPDATE item SET n = 0 WHERE id BETWEEN 1 AND 900; DELETE FROM item WHERE id > 5 LIMIT 900; INSERT INTO item VALUES (-1, 0)", on.Flags()...)
		if narrowed, _ := holders(t, 2, "ALTER TABLE item MODIFY n TINYINT", on.Flags()...); !strings.Contains(narrowed.Safer, "LOCK=NONE") {
			t.Errorf("the tool would cut its values: %+v", narrowed)
		}
		holders(t, 2, "RENAME TABLE item TO stock; ALTER TABLE stock MODIFY n BIGINT", on.Flags()...)
		_, masked := holders(t, 2, widen, append(on.Flags(), "--redact")...)
		labtest.Lacks(t, masked, "wide")

		watcher, err := on.Watcher()
		labtest.Check(t, err)
		blind, text := holders(t, 3, widen, append(on.Flags(), "-u"+watcher.User, "--password="+watcher.Password)...)
		if labtest.Contains(t, text, "GRANT SELECT"); blind.BlocksWrites != nil || on.Exec(blind.Safer) == nil {
			t.Errorf("with no grant, it must not know, and the server must refuse: %+v", blind)
		}

		split, _ := holders(t, 2, "ALTER TABLE item ADD twice INT AS (id * 2) VIRTUAL, ADD KEY by_twice (twice)", on.Flags()...)
		stage.Do(strings.Split(split.Safer, "\n")...)
		stage.Do("ALTER TABLE shop.item DROP twice")

		if copied, _ := holders(t, 2, widen, on.Flags()...); copied.Algorithm != "copy" || !strings.HasPrefix(copied.Safer, "pt-online-schema-change") {
			t.Errorf("%+v", copied)
		} else if labtest.Full() {
			labtest.Check(t, lab.Percona.Install())
			output, err := exec.Command("sh", "-c", copied.Safer+",u=root,F=/dev/null --no-version-check --recursion-method=none").CombinedOutput()
			if err != nil || stage.Count("SELECT COUNT(*) FROM information_schema.columns WHERE column_comment = 'it''s $(wide)' AND data_type = 'bigint'") != 1 {
				t.Errorf("%v: %s", err, output)
			}
		}
		labtest.Check(t, stage.Close())
	})
}

func TestARunningCopyTellsHowFarItIs(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, on *lab.Server) {
		stage, locktop := on.NewStageOf(large), open(t, on)
		// Each row takes milliseconds on any machine, so the copy lasts for many minutes.
		ddl := stage.Connect("deploy").Start("ALTER TABLE item ADD slow CHAR(128) AS (SHA2(REPEAT('x', 4000000 + id % 2), 512)) STORED")
		stage.Until("the copy", func() bool { return stage.Connections("state = 'copy to tmp table'") > 0 })
		stage.Waiter("app", "UPDATE item SET n = 1 WHERE id = 1")
		var cause diagnose.Finding
		stage.Until("its progress", func() bool {
			s, err := locktop.Snapshot(t.Context())
			if labtest.Check(t, err); len(s.Waits) == 0 {
				return false
			}
			cause = diagnose.Analyze(s, model.DefaultLimits()).Roots[0].Cause
			return s.Session(ddl.ID).Progress != nil || on.Version == "5.7"
		})
		labtest.Contains(t, cause.Code+" "+present.Say(cause.Now), "running-ddl", "KILL QUERY "+ddl.ID, "leaves shop.item as it was")
		labtest.Contains(t, present.Summary(cause), map[bool]string{true: "does not say how far", false: "% done, with about"}[on.Version == "5.7"])
		labtest.Check(t, stage.Close())
	})
}

func TestAMetadataDeadlockIsCountedOnceAndTiedToItsDDL(t *testing.T) {
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, on *lab.Server) {
		stage, locktop := labtest.Stage(t, on), open(t, on)
		app := stage.Connect("app", "BEGIN", "SELECT * FROM stock")
		ddl := stage.Waiter("deploy", "ALTER TABLE stock ADD note TEXT")
		before, err := locktop.Snapshot(t.Context())
		labtest.Check(t, err)
		const write = "UPDATE stock SET qty = 0"
		if app.Start(write).Result() == nil {
			t.Fatal("it did not deadlock")
		}
		after, err := locktop.Snapshot(t.Context())
		labtest.Check(t, err)
		counted := model.Grow([]model.Mark{before.Mark(), after.Mark()}).MetadataDeadlocks()
		if on.IsMySQL8() && counted.Amount != 1 {
			t.Errorf("it counted %+v", counted)
		}
		for statement, tied := range map[model.SQL]bool{write: true, "UPDATE orders SET status = ''": false} {
			failure := model.Failure{Code: model.Deadlocked, At: before.TakenAt, Statement: statement}
			traced := diagnose.Trace(failure, []*model.Snapshot{before, after}, model.DefaultLimits())
			if (traced.Holder != nil && traced.Holder.ID == ddl.ID) != tied || traced.Certainty.IsSure() != (tied && on.IsMySQL8()) {
				t.Errorf("%s: %s", statement, present.Verdict(&traced))
			}
		}
	})
}
