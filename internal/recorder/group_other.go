//go:build !unix

package recorder

import "os/exec"

func endWithItsChildren(*exec.Cmd) {}
