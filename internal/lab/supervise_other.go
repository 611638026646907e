//go:build !linux

package lab

import "os/exec"

func supervise(cmd *exec.Cmd, started chan<- error, exited chan<- struct{}) {
	defer close(exited)
	started <- cmd.Start()
	_ = cmd.Wait()
}
