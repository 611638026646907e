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

	"locktop/internal/monitor"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/server"
	"locktop/model"
	"locktop/source"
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

// answer connects, looks for about a second and disconnects.
func (o *options) answer(cmd *cobra.Command) (*present.Answer, error) {
	s, err := o.connect(cmd)
	if err != nil {
		return nil, err
	}
	defer s.Close()
	return o.look(cmd.Context(), s)
}

// look samples between two readings, since many short waits can hide from one. A pile-up is reported at once.
func (o *options) look(ctx context.Context, s *server.Server) (answer *present.Answer, failure error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	memory := &recording.Memory{}
	monitor.New(s, monitor.Options{Interval: time.Second, Redact: o.level(), Memory: memory, AlwaysSample: true}).Run(ctx, func(status source.Status) {
		if failure = status.Err; failure != nil {
			stop()
			return
		}
		first, marks := answer, memory.Marks()
		latest, _ := memory.Reading(len(marks) - 1) // it has just been added
		recent := model.Contend(marks)
		var tally model.Tally
		tally.Add(latest.Samples, latest.GaveUp)
		if first != nil && len(latest.Samples) > 0 { // on a slow server these may be the only two looks
			tally.Add([]model.Sample{first.Snapshot.Sample(latest.Samples[0].Seconds / 2)}, nil)
		}
		if first != nil && len(latest.Waits) == 0 && len(first.Snapshot.Waits) > 0 && first.Snapshot.Server.Run.Same(latest.Server.Run) {
			latest = first.Snapshot // the one that has something to show
		}
		answer = present.NewAnswer(latest, o.limits, recent, tally.Blame(recent.Unsampled()))
		if state, _ := report.Check(answer); first != nil || state == report.Critical || status.Next > 2*time.Second {
			stop()
		}
	})
	if answer == nil {
		return nil, cmp.Or(failure, context.Cause(ctx))
	}
	return answer, nil
}
