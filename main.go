// Locktop is top for database locks: it shows who is blocking, how many wait,
// why, and what would fix it, on MySQL, MariaDB and TiDB.
package main

import (
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"unsafe"

	"locktop/internal/cli"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	code := cli.Run(ctx, takeArguments(), os.Stdin, os.Stdout, os.Stderr)
	stop()
	os.Exit(code)
}

// takeArguments copies the arguments, and blots out passwords in the originals,
// which ps shows to every user of a bastion.
func takeArguments() []string {
	var args []string
	for _, arg := range os.Args[1:] {
		args = append(args, strings.Clone(arg))
		for _, password := range cli.PasswordsIn(arg) {
			copy(unsafe.Slice(unsafe.StringData(password), len(password)), strings.Repeat("x", len(password)))
		}
	}
	return args
}
