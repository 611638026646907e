package innodb

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"locktop/internal/diagnose"
)

// TestPublicReports reads a folder of reports gathered from the wild, with
// the values that each must give in its expected.json.
func TestPublicReports(t *testing.T) {
	dir := os.Getenv("LOCKTOP_TEST_DEADLOCKS")
	if dir == "" {
		t.Skip("set LOCKTOP_TEST_DEADLOCKS to a folder of reports with an expected.json")
	}
	var expected map[string]struct {
		Deadlocks []struct {
			Threads []int
			Victim  *int
			Tables  []string
		}
	}
	if err := json.Unmarshal([]byte(read(t, filepath.Join(dir, "expected.json"))), &expected); err != nil || len(expected) == 0 {
		t.Fatalf("expected.json: %d reports, %v", len(expected), err)
	}
	for name, want := range expected {
		t.Run(name, func(t *testing.T) {
			got := scanAll(t, read(t, filepath.Join(dir, name)))
			if len(got) != len(want.Deadlocks) {
				t.Fatalf("%d deadlocks, want %d", len(got), len(want.Deadlocks))
			}
			for i, w := range want.Deadlocks {
				var threads []int
				var tables []string
				for _, p := range got[i].Parties {
					id, _ := strconv.Atoi(p.Connection)
					threads, tables = append(threads, id), append(tables, p.Wants.Object)
				}
				slices.Sort(tables)
				slices.Sort(w.Tables)
				victim := ""
				if w.Victim != nil {
					victim = strconv.Itoa(*w.Victim)
				}
				if !slices.Equal(threads, w.Threads) || !slices.Equal(slices.Compact(tables), w.Tables) || got[i].Victim != victim {
					t.Errorf("threads %v, tables %v, victim %q; want %v, %v, %q", threads, tables, got[i].Victim, w.Threads, w.Tables, victim)
				}
				t.Log(got[i].Stamp, diagnose.PatternOf(&got[i]).Code, got[i].Problems)
			}
		})
	}
}
