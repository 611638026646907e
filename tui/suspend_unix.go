//go:build unix

package tui

import (
	"os/signal"

	"golang.org/x/sys/unix"
)

// canSuspend is false without a shell to return to, as under "ssh -t host locktop".
// The system then discards the stop, and Bubble Tea would wait for ever to be continued.
func canSuspend() bool {
	session, _ := unix.Getsid(0)
	group, _ := unix.Getpgid(0)
	return group != session && !signal.Ignored(unix.SIGTSTP)
}
