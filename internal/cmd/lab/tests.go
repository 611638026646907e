//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"sync"

	"locktop/internal/lab"
	"locktop/internal/lab/apps"
)

// runTests installs what the tests need and runs them. It then says which were skipped, since go test does not.
func runTests(flags []string) error {
	short := slices.Contains(flags, "-short")
	if !short {
		if err := installForTests(); err != nil {
			return fmt.Errorf("%w\nThe tests that need no server run with: go test -short ./...", err) //nolint:revive,staticcheck // it ends with a command
		}
		fmt.Println("running every test, most of them on real servers (about five minutes on two cores)")
	}
	err := testPackages(flags)
	if short {
		fmt.Println("SKIPPED: every test on a real server.")
	}
	for _, optional := range [][2]string{
		{"LOCKTOP_TEST_TIDB_DSN", "the incidents on a live TiDB"},
		{"LOCKTOP_TEST_TIDB_SAMPLES", "TiDB's published rows"},
		{"LOCKTOP_TEST_DEADLOCKS", "the public deadlock reports"},
	} {
		if os.Getenv(optional[0]) == "" {
			fmt.Printf("SKIPPED: %s. See %s in docs/architecture.md.\n", optional[1], optional[0])
		}
	}
	return err
}

// installForTests fetches the servers side by side, and the applications that the tests run.
func installForTests() error {
	var wg sync.WaitGroup
	var fromConda, fromDebian error
	wg.Go(func() {
		fromConda = install(slices.DeleteFunc(slices.Clone(lab.Versions), func(v string) bool { return v == lab.MariaDB }))
	})
	fromDebian = install([]string{lab.MariaDB})
	for _, app := range apps.Tested() {
		fromDebian = errors.Join(fromDebian, app.Install())
	}
	wg.Wait()
	return errors.Join(fromConda, fromDebian)
}

// sequential packages start no goroutine, so the race detector would only make them ten times slower.
var sequential = []string{
	"locktop/internal/innodb", "locktop/internal/locking", "locktop/internal/optfile", "locktop/internal/present", "locktop/internal/recording",
	"locktop/internal/redact", "locktop/internal/report", "locktop/internal/sqltext", "locktop/internal/study", "locktop/model",
}

func testPackages(flags []string) error {
	list, err := exec.Command("go", "list", "-f", "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}", "./...").Output()
	if err != nil {
		return fmt.Errorf("listing the packages: %w", err)
	}
	// It has tests that go by the clock, so it runs by itself.
	const sources = "locktop/source"
	others := slices.DeleteFunc(strings.Fields(string(list)), func(path string) bool { return path == sources || slices.Contains(sequential, path) })
	var race []string
	cgo, _ := exec.Command("go", "env", "CGO_ENABLED").Output()
	if strings.TrimSpace(string(cgo)) == "1" {
		race = []string{"-race"}
	} else {
		defer fmt.Println("The race detector was off, because it needs a C compiler.")
	}
	goTest := func(packages ...string) error {
		// Most tests only wait for their servers.
		cmd := exec.Command("go", slices.Concat([]string{"test", "-timeout=14m", "-parallel=6"}, flags, packages)...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Run()
	}
	return errors.Join(goTest(sequential...), goTest(append(race, others...)...), goTest(append(race, sources)...))
}
