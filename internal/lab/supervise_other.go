//go:build !linux

package lab

import (
	"errors"
	"os/exec"
)

func supervise(cmd *exec.Cmd, started chan<- error, exited chan<- struct{}) {
	defer close(exited)
	started <- cmd.Start()
	_ = cmd.Wait()
}

func (*Running) freeze() error { return errors.ErrUnsupported }

func (*Running) thaw() error { return errors.ErrUnsupported }
