package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"locktop/internal/connect"
	"locktop/internal/link"
	"locktop/internal/redact"
	"locktop/model"
	"locktop/source"
	"locktop/source/mysql"
	"locktop/source/tidb"
)

// connect opens the link. With reserve it keeps connections ready for details and for a kill.
func (o *options) connect(cmd *cobra.Command, reserve bool) (*link.Link, error) {
	if c := &o.connection; c.Password == askPassword {
		typed, err := prompt(cmd)
		if err != nil {
			return nil, err
		}
		c.Password, c.PasswordFrom = typed, "the prompt"
	}
	connector, err := connect.New(o.connection)
	if err != nil {
		return nil, exit{exitUsage, err}
	}
	return link.Open(cmd.Context(), connector, reserve)
}

// open connects, and chooses the source by what answers.
func (o *options) open(cmd *cobra.Command, reserve bool) (live source.Live, closeLink func(), err error) {
	l, err := o.connect(cmd, reserve)
	if err != nil {
		return nil, nil, err
	}
	if l.Server().Flavor == model.TiDB {
		return tidb.New(l), l.Close, nil
	}
	return mysql.New(l), l.Close, nil
}

// prompt asks on the terminal itself, so that it works inside a pipe.
func prompt(cmd *cobra.Command) (string, error) {
	tty, err := os.OpenFile(cmp.Or(map[string]string{"windows": "CONIN$"}[runtime.GOOS], "/dev/tty"), os.O_RDWR, 0)
	if err != nil {
		return "", errors.New("there is no terminal on which to ask for the password; put it in an option file or MYSQL_PWD")
	}
	defer tty.Close()
	fd := int(tty.Fd())
	state, err := term.GetState(fd)
	if err != nil {
		return "", err
	}
	fmt.Fprint(cmd.ErrOrStderr(), "Enter password: ")
	defer fmt.Fprintln(cmd.ErrOrStderr())
	typed := make(chan []byte, 1)
	go func() {
		password, _ := term.ReadPassword(fd) // end of input is an empty password, as for mysql
		typed <- password
	}()
	select {
	case password := <-typed:
		return string(password), nil
	case <-cmd.Context().Done():
		return "", errors.Join(context.Cause(cmd.Context()), term.Restore(fd, state))
	}
}

// readOnce connects, takes one reading and disconnects.
func (o *options) readOnce(cmd *cobra.Command) (*model.Graph, error) {
	live, closeLink, err := o.open(cmd, false)
	if err != nil {
		return nil, err
	}
	defer closeLink()
	snapshot, err := live.Snapshot(cmd.Context())
	if err != nil {
		return nil, err
	}
	return model.Analyze(redact.Apply(o.level(), snapshot), o.limits), nil
}
