package sqltext

import (
	"fmt"
	"strings"
	"testing"
)

const migration = `-- 0042; up
ALTER TABLE a ADD b INT COMMENT 'x;y\';';;
/* ; */ /*!40101 SET NAMES utf8 */;

delimiter $$
CREATE TRIGGER t BEFORE INSERT ON a FOR EACH ROW BEGIN
  SET NEW.b = 1;
END$$
DELIMITER ;
# the end
DROP TABLE c`

func TestSplit(t *testing.T) {
	for _, script := range []string{migration, strings.ReplaceAll(migration, "\n", "\r\n") + ";\r\n\r\n"} {
		var got []string
		for _, piece := range Split(script) {
			got = append(got, fmt.Sprint(piece.Line, " ", piece.Text[:5], "…", piece.Text[len(piece.Text)-3:]))
		}
		if want := "2 ALTER…';' 3 /*!40… */ 6 CREAT…END 11 DROP …E c"; strings.Join(got, " ") != want {
			t.Errorf("%q, want %q", got, want)
		}
	}
}

func FuzzSplit(f *testing.F) {
	f.Add(migration)
	f.Fuzz(func(t *testing.T, script string) {
		lines, line := strings.Split(script, "\n"), 1
		for _, piece := range Split(script) {
			if piece.Line < line || !strings.Contains(strings.Join(lines[piece.Line-1:], "\n"), piece.Text) {
				t.Fatalf("%+v is not on its line", piece)
			}
			line = piece.Line
		}
	})
}

func TestSplitOfADump(t *testing.T) {
	const dump = "/*M!999999\\- enable the sandbox mode */ \nuse shop\r\n/*!40103 SET TIME_ZONE='+00:00' */;\nDROP TABLE a;"
	var got []string
	for _, piece := range Split(dump) {
		got = append(got, fmt.Sprint(piece.Line, " ", Parse(piece.Text, false).Verb, " ", Parse(piece.Text, false).Understood))
	}
	if want := "2 USE true, 3 SET true, 4 DROP true"; strings.Join(got, ", ") != want {
		t.Errorf("%q, want %q", got, want)
	}
}
