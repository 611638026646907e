//go:build unix

// Package terminal runs a program on a pseudo-terminal, and reads its screen.
package terminal

import (
	"bytes"
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"reflect"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/charmbracelet/x/vt"
	"github.com/creack/pty"
	"golang.org/x/term"
)

// Terminal is a running program and its screen.
type Terminal struct {
	Cmd *exec.Cmd

	outer, inner *os.File
	cooked       *term.State
	exited       chan struct{}

	mu     sync.Mutex
	screen *vt.Emulator
	output bytes.Buffer
}

// Start runs the command as the terminal's foreground process.
func Start(cmd *exec.Cmd, width, height int) (*Terminal, error) {
	t := &Terminal{Cmd: cmd, screen: vt.NewEmulator(width, height), exited: make(chan struct{})}
	var err error
	if t.outer, t.inner, err = pty.Open(); err != nil {
		return nil, err
	}
	t.Resize(width, height)
	t.cooked, _ = term.GetState(int(t.inner.Fd()))
	cmd.Env = append([]string{"TERM=xterm-256color", "LANG=C.UTF-8", "PATH=" + os.Getenv("PATH")}, cmd.Env...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.SysProcAttr = t.inner, t.inner, t.inner, cmp.Or(cmd.SysProcAttr, &syscall.SysProcAttr{})
	cmd.SysProcAttr.Setsid, cmd.SysProcAttr.Setctty = true, true
	if err = cmd.Start(); err != nil {
		return nil, err
	}
	go func() { _, _ = io.Copy(t, t.outer) }()
	go func() { _, _ = io.Copy(t.outer, t.screen) }() // the emulator blocks until its replies are read
	go func() {
		_ = cmd.Wait()
		close(t.exited)
	}()
	return t, nil
}

// Write takes the program's output.
func (t *Terminal) Write(data []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.output.Write(data)
	return t.screen.Write(data)
}

// Resize changes the window.
func (t *Terminal) Resize(width, height int) {
	tell := t.ResizeFarAway(width, height)
	tell()
}

// ResizeFarAway changes the window as over SSH, where the program draws for the old size until it is told.
func (t *Terminal) ResizeFarAway(width, height int) (tell func()) {
	t.Look(func(e *vt.Emulator) { e.Resize(width, height) })
	return func() { _ = pty.Setsize(t.outer, &pty.Winsize{Cols: uint16(width), Rows: uint16(height)}) }
}

// Type sends keys.
func (t *Terminal) Type(keys string) { _, _ = t.outer.WriteString(keys) }

// Look calls read with the screen held still.
func (t *Terminal) Look(read func(*vt.Emulator)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	read(t.screen)
}

// Screen is the text that shows.
func (t *Terminal) Screen() (text string) {
	t.Look(func(e *vt.Emulator) { text = e.String() })
	return text
}

// Output is every byte that the program has written.
func (t *Terminal) Output() (text string) {
	t.Look(func(*vt.Emulator) { text = t.output.String() })
	return strings.ReplaceAll(text, endMark, "")
}

// Await waits until the screen matches.
func (t *Terminal) Await(limit time.Duration, matches func(screen string) bool) error {
	for deadline := time.Now().Add(limit); !matches(t.Screen()); time.Sleep(3 * time.Millisecond) {
		if time.Now().After(deadline) {
			return fmt.Errorf("the screen stayed at:\n%s", t.Screen())
		}
	}
	return nil
}

// Shows matches a screen that holds every part.
func Shows(parts ...string) func(string) bool {
	return func(screen string) bool {
		for _, part := range parts {
			if !strings.Contains(screen, part) {
				return false
			}
		}
		return true
	}
}

// Restored reports whether the terminal is as a shell expects it.
func (t *Terminal) Restored() (restored bool) {
	state, _ := term.GetState(int(t.outer.Fd()))
	t.Look(func(e *vt.Emulator) {
		restored = !e.IsAltScreen() && !e.CursorHidden() && reflect.DeepEqual(state, t.cooked)
	})
	return restored
}

// endMark is written behind the program's last output, and shows nothing.
const endMark = "\x1b_end\x1b\\"

// ExitCode waits for the program to end, and for all its output to be read. It is -1 if it does not end, or dies of a signal.
func (t *Terminal) ExitCode(limit time.Duration) int {
	select {
	case <-t.exited:
	case <-time.After(limit):
		return -1
	}
	if _, err := t.inner.WriteString(endMark); err == nil { // some systems have hung the terminal up
		_ = t.Await(limit, t.hasEndMark) // what is missing then fails the caller's own check
	}
	return t.Cmd.ProcessState.ExitCode()
}

func (t *Terminal) hasEndMark(string) (found bool) {
	t.Look(func(*vt.Emulator) { found = bytes.Contains(t.output.Bytes(), []byte(endMark)) })
	return found
}

// Close ends the program.
func (t *Terminal) Close() {
	_ = t.Cmd.Process.Kill()
	<-t.exited
	_, _ = t.inner.Close(), t.outer.Close()
}

// Build compiles locktop, as a release is, into a folder.
func Build(dir string) (string, error) {
	cmd := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", dir+"/locktop", "locktop")
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("go build: %w\n%s", err, out)
	}
	return dir + "/locktop", nil
}
