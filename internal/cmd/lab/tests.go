//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// runTests installs what the tests need and runs them. It then says which were skipped, since go test does not.
func runTests(flags []string) error {
	short := slices.Contains(flags, "-short")
	if !short {
		if err := install(nil); err != nil {
			return fmt.Errorf("%w\nThe tests that need no server run with: go test -short ./...", err) //nolint:revive,staticcheck // it ends with a command
		}
		fmt.Println("running every test, most of them on real servers (about ten minutes on two cores)")
	}
	args := []string{"test", "-timeout=14m", "-parallel=6"} // most tests only wait for their servers
	cgo, _ := exec.Command("go", "env", "CGO_ENABLED").Output()
	if strings.TrimSpace(string(cgo)) == "1" {
		args = append(args, "-race")
	} else {
		defer fmt.Println("The race detector was off, because it needs a C compiler.")
	}
	// The longest package goes first, so that the others run beside it.
	cmd := exec.Command("go", slices.Concat(args, flags, []string{"./source", "./..."})...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	err := cmd.Run()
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
