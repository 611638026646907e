package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"runtime"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"locktop/internal/present"
	"locktop/internal/server"
)

// server asks for the password if need be, and checks the settings. It does not connect.
func (o *options) server(cmd *cobra.Command) (*server.Server, error) {
	if c := &o.connection; c.Password == askPassword {
		typed, err := prompt(cmd)
		if err != nil {
			return nil, err
		}
		c.Password, c.PasswordFrom = typed, "the prompt"
	}
	s, err := server.New(o.connection)
	if err != nil {
		return nil, exit{exitUsage, err}
	}
	return s, nil
}

func (o *options) connect(cmd *cobra.Command) (*server.Server, error) {
	s, err := o.server(cmd)
	if err != nil {
		return nil, err
	}
	return s, s.Connect(cmd.Context())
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

// answer connects, looks and disconnects.
func (o *options) answer(cmd *cobra.Command, longest time.Duration) (*present.Answer, error) {
	s, err := o.connect(cmd)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return o.look(cmd.Context(), s, longest)
}
