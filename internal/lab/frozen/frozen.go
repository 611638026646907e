// Package frozen keeps what locktop has said, so that a test notices any change.
package frozen

import (
	"flag"
	"os"
	"strings"
	"testing"

	"locktop/internal/lab/tape"
)

var update = flag.Bool("update", false, "freeze what locktop now says")

// Texts are what locktop has said, by name.
type Texts map[string]string

// Thaw reads a file of those. With -update, it is written again when the test ends.
func Thaw(t *testing.T, path string) Texts {
	texts := Texts{}
	if err := tape.Load(path, &texts); err != nil && !*update {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if !*update {
			return
		}
		if err := tape.Save(path, texts); err != nil {
			t.Error(err)
		}
	})
	return texts
}

// Compare fails the test at the first line that has changed.
func (f Texts) Compare(t *testing.T, name, text string) {
	t.Helper()
	now, was := strings.Split(text, "\n"), strings.Split(f[name], "\n")
	f[name] = text
	for i := 0; i < max(len(now), len(was)) && !*update; i++ {
		if i >= len(now) || i >= len(was) || now[i] != was[i] {
			t.Fatalf("from line %d it says\n%s\nand said\n%s\nIf that is right, run the test with -update", i+1, fewFrom(now, i), fewFrom(was, i))
		}
	}
}

func fewFrom(lines []string, at int) string {
	return strings.Join(lines[min(at, len(lines)):min(at+3, len(lines))], "\n")
}

// Text compares text with a plain file, which -update writes again.
func Text(t *testing.T, path, text string) {
	t.Helper()
	was, _ := os.ReadFile(path) // a missing file differs from any text
	Texts{path: string(was)}.Compare(t, path, text)
	if *update {
		if err := os.WriteFile(path, []byte(text), 0o644); err != nil {
			t.Error(err)
		}
	}
}
