package sqltext

import (
	"strings"
	"testing"
)

func TestNoLineBreakUncoversAValue(t *testing.T) {
	for sql, mask := range map[string]func(string) string{
		`UPDATE t SET a = 'x\'ZZ ZZ', b = 0xAAAAAA /* ZZ */ WHERE c = 1 -- ZZ ZZ`: Mask,
		`UPDATE t SET b = 0xAAAAAA /* ZZ */ WHERE c = 1 # ZZ ZZ`:                  Mask,
		`CREATE USER u IDENTIFIED BY 'ZZ'`:                                        HidePasswords,
	} {
		for at := range sql {
			// A mail drops the space at which it breaks a line.
			for _, rest := range []string{sql[at:], strings.TrimPrefix(sql[at:], " ")} {
				if got := MaskWrapped(sql[:at]+"\n"+rest, mask); strings.Contains(got, "Z") || strings.Contains(got, "AA") {
					t.Errorf("broken at %d: %q", at, got)
				}
			}
		}
	}
	const ordinary = "SELECT *\nFROM t\nWHERE a = 1\nAND b = 'x'\nFOR UPDATE"
	if got := MaskWrapped(ordinary, Mask); got != Mask(ordinary) {
		t.Errorf("%q", got)
	}
}
