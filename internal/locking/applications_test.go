package locking

import (
	"encoding/json"
	"os"
	"slices"
	"testing"

	"locktop/internal/sqltext"
)

// sent is what a real library sent for one checkout, which locks the first row of inventory.
type sent struct {
	App, Locking string
	Statements   []string
}

func eachApplication(t *testing.T, test func(*testing.T, sent)) {
	text, err := os.ReadFile("testdata/applications.json")
	var all []sent
	if err == nil {
		err = json.Unmarshal(text, &all)
	}
	if err != nil || len(all) == 0 {
		t.Fatal(err)
	}
	for _, s := range all {
		t.Run(s.App, func(t *testing.T) { test(t, s) })
	}
}

func TestWhatApplicationsSendIsUnderstood(t *testing.T) {
	known := []string{"shop.basket", "shop.customer", "shop.entry", "shop.inventory"}
	eachApplication(t, func(t *testing.T, s sent) {
		for _, sql := range s.Statements {
			st := sqltext.Parse(sql, false)
			invented := slices.ContainsFunc(st.Tables, func(table sqltext.Table) bool {
				return table.Schema != "information_schema" && !slices.Contains(known, table.In("shop"))
			})
			if !st.Understood || invented || st.Kind.LocksRows() && (len(st.Tables) != 1 || st.Tables[0].Fixed == nil) {
				t.Errorf("%+v", st)
			}
		}
	})
}

// Wherever the server cuts the texts, and however few it keeps, the answer is the truth or is in doubt.
func TestNoCutMakesAWrongStatementCertain(t *testing.T) {
	lock := Lock{Object: "shop.inventory", Row: true, Index: "PRIMARY", Key: "id=1", Wanted: "X,REC_NOT_GAP"}
	unrelated := serverWith("")
	eachApplication(t, func(t *testing.T, s sent) {
		pick := func(length, from int) Choice {
			trx := Transaction{Isolation: "REPEATABLE READ"}
			if from > 0 {
				trx.Gap = Forgotten
			}
			for _, sql := range s.Statements[from:] {
				st := sqltext.Parse(sql[:min(len(sql), length)], len(sql) > length)
				trx.Steps = append(trx.Steps, Step{Statement: st, Schema: "shop", Succeeded: true, Rows: 1, Examined: 1})
			}
			return Pick(trx, lock, unrelated)
		}
		truth := pick(1<<20, 0)
		if truth.Doubt != "" || sqltext.Shape(s.Statements[truth.At]) != sqltext.Shape(s.Locking) {
			t.Fatalf("with every statement whole: %+v", truth)
		}
		for length := 1; length < 3000; length += 1 + length/50 {
			for _, from := range []int{0, truth.At + 1} {
				if choice := pick(length, from); choice.Doubt == "" && from+choice.At != truth.At {
					t.Errorf("cut at %d bytes, from statement %d: %s", length, from, s.Statements[from+choice.At])
				}
			}
		}
	})
}
