//go:build unix

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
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

// racedTests are the packages, and the tests of the sources, that run under the race detector. Compiling
// for it takes minutes, so the usual run has only the loop that polls, and the matrix all that runs goroutines.
func racedTests() (packages []string, sources string) {
	if os.Getenv(lab.FullMatrix) == "" {
		return []string{"./internal/monitor"}, ""
	}
	return []string{"./internal/cli", "./internal/monitor", "./tui"}, "TestFaults|TestRefreshAndKillAtMaxConnections|TestOverTime"
}

// clockedSources are judged by the clients' clocks, so nothing else may run beside them.
const clockedSources = "TestPeriodicLocksAreSeen"

func testPackages(flags []string) error {
	goTest := func(args ...string) error {
		// Most tests only wait for their servers. CI runs go vet by itself.
		cmd := exec.Command("go", slices.Concat([]string{"test", "-timeout=14m", "-parallel=6", "-vet=off"}, flags, args)...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Run()
	}
	cgo, _ := exec.Command("go", "env", "CGO_ENABLED").Output()
	hasCompiler := strings.TrimSpace(string(cgo)) == "1"
	if !hasCompiler {
		defer fmt.Println("The race detector was off, because it needs a C compiler.")
	}
	if slices.ContainsFunc(flags, func(flag string) bool { return strings.HasPrefix(flag, "-run") }) {
		return goTest("./...")
	}
	all, err := exec.Command("go", "list", "-f", "{{if or .TestGoFiles .XTestGoFiles}}{{.ImportPath}}{{end}}", "./source", "./...").Output()
	if err != nil {
		return fmt.Errorf("listing the packages: %w", err)
	}
	concurrentPackages, concurrentSources := racedTests()
	// The longest package is first, so that the others run beside it.
	plain := slices.DeleteFunc(strings.Fields(string(all)), func(path string) bool {
		return slices.Contains(concurrentPackages, strings.Replace(path, "locktop", ".", 1))
	})
	clocked := goTest("-run="+clockedSources, "./source")
	var wg sync.WaitGroup
	var raced error
	wg.Go(func() {
		race := "-race=" + strconv.FormatBool(hasCompiler)
		raced = goTest(append([]string{race}, concurrentPackages...)...)
		if concurrentSources != "" {
			raced = errors.Join(raced, goTest(race, "-run="+concurrentSources, "./source"))
		}
	})
	rest := goTest(append([]string{"-skip=" + strings.TrimSuffix(clockedSources+"|"+concurrentSources, "|")}, plain...)...)
	wg.Wait()
	return errors.Join(clocked, rest, raced)
}
