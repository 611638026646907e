package indexing

import (
	"fmt"
	"strings"
	"testing"

	"locktop/internal/sqltext"
)

func TestExplain(t *testing.T) {
	table := Table{Name: "s.t", Types: map[string]string{"id": "int", "a": "int", "b": "int", "c": "int", "code": "varchar(9)", "url": "varchar(2000)", "tag": "char(2)", "doc": "json",
		"first": "varchar(500)", "last": "varchar(500)", "tiny": "tinytext", "raw": "varbinary(4000)"}, Descends: true,
		Indexes: []Index{{Name: "PRIMARY", Columns: []string{"id"}, Unique: true, Enable: ""}, {Name: "by_c", Columns: []string{"a", "b"}, Unique: false, Enable: ""}, {Name: "once", Columns: []string{"code"}, Unique: true, Enable: ""}}}
	for where, want := range map[string]string{
		"id = 1 AND c = 2":                    "unused PRIMARY",
		"B = 2 AND A = 1":                     "unused by_c",
		"a = 1 AND b = 2 ORDER BY id LIMIT 1": "unused by_c",
		"code = 'x' ORDER BY c LIMIT 1":       "unused once",
		"c = 1 OR a = 2":                      "unused by_c",
		"b > 1 AND c = 2":                     "no-index certain CREATE INDEX `by_c_b` ON `s`.`t` (`c`, `b`);",
		"c = 1":                               "no-index certain CREATE INDEX `by_c_2` ON `s`.`t` (`c`);",
		"url = 'x'":                           "no-index certain CREATE INDEX `by_url` ON `s`.`t` (`url`(100));",
		"doc = 'x'":                           "no-index certain",
		"b = 1 OR c = 2":                      "no-index certain",
		"a = 1 AND c = 2":                     "partial by_c CREATE INDEX `by_a_c` ON `s`.`t` (`a`, `c`);",
		"a = 1 ORDER BY c LIMIT 1":            "sort CREATE INDEX `by_a_c` ON `s`.`t` (`a`, `c`);",
		"code IN (1, 2)":                      "conversion once certain",
		"tag = 5":                             "conversion certain CREATE INDEX `by_tag` ON `s`.`t` (`tag`);",
		"code LIKE '%x'":                      "percent once certain",
		"LOWER(code) = 'x'":                   "function once certain",
		"code LIKE '%x' AND a = 1 AND b = 1":  "unused by_c",
		"first = 'x' AND last = 'y'":          "no-index certain CREATE INDEX `by_first_last` ON `s`.`t` (`first`(100), `last`(100));",
		"tiny = 'x' AND raw = 'y'":            "no-index certain CREATE INDEX `by_tiny_raw` ON `s`.`t` (`tiny`(50), `raw`(100));",
		"a = 1 ORDER BY c DESC, b LIMIT 1":    "sort CREATE INDEX `by_a_c_b` ON `s`.`t` (`a`, `c` DESC, `b`);",
		"c IS NULL AND tag = 5":               "conversion certain CREATE INDEX `by_c_tag` ON `s`.`t` (`c`, `tag`);",
		"id = wanted_id":                      "unused PRIMARY",
	} {
		st := sqltext.Parse("DELETE FROM t WHERE "+where, false)
		v := Explain(st, table)
		got := strings.Join(strings.Fields(fmt.Sprintln(v.Obstacle, v.Index, map[bool]string{true: "certain"}[v.Certain], v.Mend)), " ")
		if got != want || !CanExplain(st) {
			t.Errorf("%s: %s, want %s", where, got, want)
		}
		if hidden := Explain(st, Table{}); hidden.Mend != "" {
			t.Errorf("%s: with the indexes out of sight, it advises %s", where, hidden.Mend)
		}
	}
}

func TestAWriteThatWalksAnIndexInOrderIsGivenNoOther(t *testing.T) {
	table := Table{Name: "s.t", Types: map[string]string{"priority": "int", "run_at": "datetime", "failed_at": "datetime"},
		Indexes: []Index{{Name: "by_priority", Columns: []string{"priority", "run_at"}}}}
	st := sqltext.Parse("UPDATE t SET a = 1 WHERE run_at <= NOW() AND failed_at IS NULL ORDER BY priority, run_at LIMIT 1", false)
	if v := Explain(st, table); v.Mend != "" {
		t.Errorf("it advises %s", v.Mend)
	}
}
