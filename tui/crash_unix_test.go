//go:build unix

package tui

import (
	"os"
	"os/exec"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/terminal"
)

func TestAPanicRestoresTheTerminal(t *testing.T) {
	cmd := exec.Command(os.Args[0])
	cmd.Env = append(os.Environ(), crashing+"=1", "TERM=xterm")
	screen, err := terminal.Start(cmd, 80, 24)
	labtest.Check(t, err)
	defer screen.Close()
	labtest.Check(t, screen.Await(time.Minute, terminal.Shows("There is no reading yet")))
	if screen.Restored() {
		t.Fatal("the terminal was never taken")
	}
	screen.Type("\x1a") // with no shell to return to
	labtest.Check(t, screen.Await(time.Minute, terminal.Shows("no shell to suspend to")))
	screen.Type("!")
	if code := screen.ExitCode(time.Minute); code != 1 {
		t.Errorf("exit code %d", code)
	}
	labtest.Check(t, screen.Await(time.Minute, func(string) bool { return screen.Restored() }))
	labtest.Contains(t, screen.Output(), "a bug in a part")
}
