package foresight

import (
	"bytes"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"locktop/internal/cli"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
)

func TestMain(m *testing.M) { os.Exit(labtest.Share(m)) }

// TestTheManualsRecipe runs its SQL as printed, and reads both logs with the tables from the server and from a dump.
func TestTheManualsRecipe(t *testing.T) {
	page, err := os.ReadFile("../../../docs/audit.md")
	labtest.Check(t, err)
	recipe := regexp.MustCompile("(?s)```sql\n(.*?)\n```").FindStringSubmatch(string(page))[1]
	labtest.Each(t, labtest.Families(), Options, func(t *testing.T, server *lab.Server) {
		slow, general, stage := filepath.Join(server.Dir, "tests.log"), filepath.Join(server.Dir, "general.log"), server.NewStage()
		for line := range strings.SplitSeq(strings.ReplaceAll(recipe, "/tmp/tests.log", slow), "\n") {
			if statement, comment, _ := strings.Cut(line, ";"); server.IsMySQL8() || !strings.Contains(comment, "MySQL 8") {
				stage.Do(statement)
			}
		}
		stage.Do("SET GLOBAL general_log_file = '" + general + "', general_log = ON")
		ShopTests(stage, 0)
		stage.Do("SET GLOBAL general_log = OFF, slow_query_log = OFF, long_query_time = DEFAULT")
		labtest.Check(t, stage.Close())
		labtest.Check(t, lab.Dump.Install())
		dump, err := server.Output(lab.Dump, "", "--no-data", "shop")
		labtest.Check(t, err)
		for _, args := range [][]string{append(server.Flags(), slow), append(server.Flags(), general), {slow, "--schema=-"}} {
			var out bytes.Buffer
			if code := cli.Run(t.Context(), append([]string{"audit", "--max-idle=1h"}, args...), strings.NewReader(dump), &out, &out); code != 2 {
				t.Errorf("%q: exit %d", args, code)
			}
			labtest.Contains(t, out.String(), "2 risks.", "Can deadlock: rows of shop.stock", "CREATE INDEX `by_token`")
		}
	})
}

func TestADeadlockIsForeseenAndItsMendedFormIsQuiet(t *testing.T) {
	labtest.Each(t, labtest.Usually("8.4"), Options, func(t *testing.T, server *lab.Server) {
		judged := 0
		for _, c := range Cases(server.Version) {
			if c.Name != "deadlock-tables" && c.Name != "deadlock-gap" && c.Name != "deadlock-foreign-key" {
				continue
			}
			verdicts, err := JudgeCase(t.Context(), server, c)
			labtest.Check(t, err)
			var score Score
			for _, v := range verdicts {
				score.Add(t.Output(), v)
			}
			if judged++; score != (Score{Foreseen: 1, Quiet: 1}) {
				t.Errorf("%s: %s", c.Name, score)
			}
		}
		want := 3
		if server.Version == lab.MariaDB { // the foreign key's case is MySQL's alone
			want = 2
		}
		if judged != want {
			t.Errorf("%d cases were judged", judged)
		}
	})
}
