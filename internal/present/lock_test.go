package present

import (
	"testing"

	"locktop/model"
)

func TestModesReadAsWords(t *testing.T) {
	for mode, want := range map[string]string{
		"X,GAP": "exclusive, gap before id=10", "S,REC_NOT_GAP": "shared, id=10", "X": "exclusive, id=10 and the gap before it",
		"X,GAP,INSERT_INTENTION": "insert into the gap before id=10",
	} {
		if got := modeOf(model.Lock{Kind: model.KindRow, Key: "id=10", Mode: mode}); got != want {
			t.Errorf("%s: %q, want %q", mode, got, want)
		}
	}
	if got := modeOf(model.Lock{Kind: model.KindRow, Key: "10", Hex: "8000000a", Mode: "X,REC_NOT_GAP"}); got != "exclusive, probably 10 (hex 8000000a)" {
		t.Errorf("a guess reads as %q", got)
	}
}
