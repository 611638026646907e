package cli

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/innodb"
	"locktop/internal/report"
	"locktop/model"
)

func (o *options) deadlockCommand() *cobra.Command {
	var out report.Deadlocks
	cmd := &cobra.Command{
		Use: "deadlock [FILE|-|URL]", Short: "Explain saved deadlock reports, or the server's latest", Args: arguments(0, 1),
		Long: "deadlock reads SHOW ENGINE INNODB STATUS output, an error log or a paste, and needs no server\n" +
			"for that. With no file, it explains the latest deadlock of the server.",
		RunE: func(cmd *cobra.Command, args []string) error {
			var path string
			if len(args) == 1 && !strings.Contains(args[0], "://") {
				path, args = args[0], nil
			}
			if err := o.settle(cmd, args); err != nil {
				return err
			}
			buffered := bufio.NewWriter(cmd.OutOrStdout())
			out.Out, out.Width = buffered, textWidth(cmd)
			if hasScreen(cmd) {
				out.Out = cmd.OutOrStdout()
			}
			if path == "" {
				return errors.Join(o.latestDeadlock(cmd, &out), buffered.Flush())
			}
			return errors.Join(o.savedDeadlocks(cmd, path, &out), buffered.Flush())
		},
	}
	cmd.Flags().BoolVar(&out.JSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&out.Raw, "raw", false, "add each report's raw text")
	return cmd
}

func (o *options) latestDeadlock(cmd *cobra.Command, out *report.Deadlocks) error {
	g, err := o.readOnce(cmd)
	if err != nil {
		return err
	}
	deadlocks := g.Snapshot.Deadlocks
	if blind := g.Snapshot.Blind(model.SectionDeadlocks); blind != nil && len(deadlocks) == 0 {
		return fmt.Errorf("could not look: %s. %s", blind.Problem, blind.Fix)
	} else if blind != nil {
		warn(cmd, blind.Problem)
	}
	if len(deadlocks) > 0 {
		err = out.Add(deadlocks[len(deadlocks)-1])
	}
	return errors.Join(err, out.Close("The server remembers no deadlock."))
}

func (o *options) savedDeadlocks(cmd *cobra.Command, path string, out *report.Deadlocks) error {
	in := &progress{ctx: cmd.Context(), in: cmd.InOrStdin(), next: time.Now().Add(time.Second / 2)}
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		if info, err := file.Stat(); err == nil {
			in.total = info.Size()
		}
		in.in = file
	} else if isTerminal(in.in) {
		warn(cmd, "paste the report, then press Ctrl+D")
	}
	if isTerminal(cmd.ErrOrStderr()) && !isTerminal(in.in) {
		in.out = cmd.ErrOrStderr()
	}
	scanned := make(chan error, 1)
	go func() {
		scanned <- innodb.ScanDeadlocks(in, nil, func(d model.Deadlock) error {
			if hasScreen(cmd) {
				in.clear()
			}
			return out.Add(o.level().Deadlock(d))
		})
	}()
	var err error
	select {
	case err = <-scanned:
	case <-cmd.Context().Done():
		select {
		case err = <-scanned:
		case <-time.After(time.Second): // it is stuck in a read that nothing interrupts
			return context.Cause(cmd.Context())
		}
	}
	if in.clear(); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return out.Close("There is no deadlock in the input. locktop looks for InnoDB's LATEST DETECTED DEADLOCK section, and for deadlocks in an error log.")
}

// progress counts what is read, and shows that on a terminal once it takes a while.
type progress struct {
	ctx         context.Context
	in          io.Reader
	out         io.Writer
	read, total int64
	next        time.Time
	shown       bool
}

func (p *progress) Read(buffer []byte) (int, error) {
	if p.ctx.Err() != nil {
		return 0, context.Cause(p.ctx)
	}
	n, err := p.in.Read(buffer)
	if p.read += int64(n); p.out != nil && time.Now().After(p.next) {
		p.next, p.shown = time.Now().Add(time.Second/5), true
		if fmt.Fprintf(p.out, "\rread %d MB", p.read>>20); p.total > 0 {
			fmt.Fprintf(p.out, " (%d%%)", p.read*100/p.total)
		}
	}
	return n, err
}

func (p *progress) clear() {
	if p.shown {
		fmt.Fprintf(p.out, "\r%30s\r", "")
		p.shown = false
	}
}
