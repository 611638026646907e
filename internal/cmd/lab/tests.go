//go:build unix

package main

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"locktop/internal/lab"
)

// runTests runs every test, and then says which were skipped, since go test does not.
func runTests(flags []string) error {
	args := []string{"test", "-timeout=13m"}
	cgo, _ := exec.Command("go", "env", "CGO_ENABLED").Output()
	if strings.TrimSpace(string(cgo)) == "1" {
		args = append(args, "-race")
	} else {
		defer fmt.Println("The race detector was off, because it needs a C compiler.")
	}
	cmd := exec.Command("go", slices.Concat(args, flags, []string{"./..."})...)
	cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
	err := cmd.Run()
	if missing := slices.DeleteFunc(slices.Clone(lab.Versions), lab.Installed); len(missing) > 0 {
		fmt.Printf("SKIPPED: every test on a real server of these versions: %s. To get them: %s\n", strings.Join(missing, ", "), lab.InstallCommand)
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
