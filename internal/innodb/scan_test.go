package innodb

import (
	"os"
	"strings"
	"testing"

	"locktop/model"
)

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return string(data)
}

func scanAll(t testing.TB, text string) []model.Deadlock {
	t.Helper()
	var all []model.Deadlock
	err := ScanDeadlocks(strings.NewReader(text), nil, func(d model.Deadlock) error {
		all = append(all, d)
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return all
}
