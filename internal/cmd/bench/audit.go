//go:build linux

package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/foresight"
)

// measureAudit repeats real applications' slow logs up to each size.
func measureAudit(program, dir string) error {
	server, err := lab.Start("8.4", foresight.Options...)
	if err != nil {
		return err
	}
	defer server.Stop()
	if err = lab.InstallPackages("percona-toolkit"); err != nil {
		return err
	}
	table("Slow log of", "30 MB: pt-query-digest, s", "locktop, s", "1 GB: locktop, s", "Peak memory, MB")
	for _, app := range foresight.Applications() {
		if !slices.Contains([]string{"mediawiki-deadlock", "quartz-busy", "django"}, app.Name) {
			continue
		}
		source, err := app.LogOf(server, 5*time.Second)
		log, unread := os.ReadFile(source)
		small, large := dir+"/small.log", dir+"/large.log"
		if err = errors.Join(err, unread); err != nil {
			return err
		}
		audit := func(path string) (seconds, peak float64, err error) {
			cmd := exec.Command(program, append(server.Flags(), "audit", path)...)
			if seconds, peak, err = timeAndMemory(cmd); err != nil && cmd.ProcessState.ExitCode() == 2 { // it has found a risk
				err = nil
			}
			return seconds, peak, err
		}
		unwritten := errors.Join(repeatInto(small, log, 30e6), repeatInto(large, log, 1e9))
		peer, _, peerFailed := timeAndMemory(exec.Command("pt-query-digest", "--no-version-check", small))
		own, _, smallFailed := audit(small)
		seconds, peak, largeFailed := audit(large)
		if err = errors.Join(unwritten, peerFailed, smallFailed, largeFailed); err != nil {
			return fmt.Errorf("%s: %w", app.Name, err)
		}
		row(app.Name, fmt.Sprintf("%.1f", peer), fmt.Sprintf("%.2f", own), fmt.Sprintf("%.1f", seconds), fmt.Sprintf("%.0f", peak))
	}
	return nil
}
