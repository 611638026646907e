package alter

import (
	"slices"
	"testing"

	"locktop/internal/catalog"
	"locktop/internal/footprint"
	"locktop/internal/sqltext"
	"locktop/model"
)

// lastEffect is on MySQL 8.4, where every table is large.
func lastEffect(script string) (effect *model.Effect) {
	m := &Migration{
		Server: Server{
			Dialect: footprint.Dialect{MySQL8: true}, AtLeast: func(release ...int) bool { return slices.Compare([]int{8, 4, 2}, release) >= 0 },
			Charsets: map[string]Charset{"utf8mb4": {"utf8mb4_0900_ai_ci", 4}, "latin1": {"latin1_swedish_ci", 1}}, Charset: "utf8mb4", Strict: true, ChecksKeys: true,
		},
		Catalog: &catalog.Catalog{}, SizeOf: func(string) *model.TableSize { return &model.TableSize{Rows: 1e6} },
		WhyHidden: func(string) model.Reason { return model.Reason{} },
	}
	m.Catalog.ApplyScript("CREATE TABLE t (id INT PRIMARY KEY, n INT, name VARCHAR(40), code VARCHAR(9) COLLATE utf8mb4_bin UNIQUE, kind ENUM('a','b'))")
	for _, piece := range sqltext.Split(script) {
		effect = m.Next(sqltext.Parse(piece.Text, false), "shop")
	}
	return effect
}

var offersTool = map[string]bool{
	"MODIFY n BIGINT": true, "MODIFY name VARCHAR(300)": true, "MODIFY name MEDIUMTEXT": true, "MODIFY kind ENUM('z','a','b')": true,
	"MODIFY n TINYINT": false, "MODIFY n BIGINT UNSIGNED": false, "MODIFY n BIGINT NOT NULL": false, "MODIFY name VARCHAR(5)": false, "MODIFY kind ENUM('b')": false,
	"MODIFY code VARCHAR(9)": false, "CONVERT TO CHARACTER SET latin1": false, "CHANGE n m BIGINT": false, "MODIFY n BIGINT, ADD UNIQUE (name)": false,
}

func TestTheToolIsOfferedOnlyWhereItKeepsEveryValue(t *testing.T) {
	for clause, want := range offersTool {
		if e := lastEffect("ALTER TABLE t " + clause); !e.Stops() || (e.Safer == model.WithTool) != want {
			t.Errorf("%s: %+v", clause, e)
		}
	}
}

func FuzzMigration(f *testing.F) {
	for clause := range offersTool {
		f.Add("CREATE INDEX i ON t (n) LOCK=NONE; ALTER TABLE t ADD v INT AS (n) AFTER id, " + clause)
	}
	f.Fuzz(func(t *testing.T, script string) {
		if e := lastEffect(script); e.Stops() && e.Safer == model.AsItIs {
			t.Errorf("it has no safer form: %+v", e)
		}
	})
}
