package keymap

import (
	"os"
	"strings"
	"testing"
)

func TestTheManualListsExactlyTheseKeys(t *testing.T) {
	table := "| Keys | Does |\n|---|---|\n"
	for _, b := range New(false) {
		table += "| `" + strings.Join(b.Keys, "` `") + "` | " + b.Help + " |\n"
	}
	if manual, err := os.ReadFile("../docs/keys.md"); err != nil || !strings.Contains(string(manual), table+"\n") {
		t.Errorf("docs/keys.md must hold this table (%v):\n%s", err, table)
	}
}

func TestEachKeyHasOneAction(t *testing.T) {
	keys := New(false)
	for _, b := range keys {
		for _, key := range b.Keys {
			if got := keys.Action(key); got != b.Action {
				t.Errorf("%s does %s and %s", key, got, b.Action)
			}
		}
	}
	if readOnly := New(true); readOnly.Action("K") != "" || readOnly.Key(Kill) != "" || len(readOnly) != len(keys)-1 {
		t.Error("read-only must remove the kill key, and only that")
	}
}
