package lab

import (
	"os/exec"
	"runtime"
	"syscall"
)

// supervise runs a server that dies with this process. The kernel ties that to
// the starting thread, so the goroutine keeps its thread.
func supervise(cmd *exec.Cmd, started chan<- error, exited chan<- struct{}) {
	runtime.LockOSThread()
	defer close(exited)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL, Setpgid: true}
	started <- cmd.Start()
	_ = cmd.Wait()
}

// freeze stops a tool where it is, as if its disk had hung, until thaw.
func (r *Running) freeze() error { return r.cmd.Process.Signal(syscall.SIGSTOP) }

func (r *Running) thaw() error { return r.cmd.Process.Signal(syscall.SIGCONT) }
