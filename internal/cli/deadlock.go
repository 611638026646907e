package cli

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/innodb"
	"locktop/internal/paste"
	"locktop/internal/present"
	"locktop/internal/querylog"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/model"
)

func (o *options) deadlockCommand() *cobra.Command {
	var out report.Deadlocks
	var asked part
	cmd := &cobra.Command{
		Use: "deadlock [FILE|-|URL]", Short: "Explain saved deadlock reports, or the server's latest", Args: arguments(0, 1),
		Long: "deadlock reads SHOW ENGINE INNODB STATUS output, an error log, a paste or a recording, and needs\n" +
			"no server for that. With no file, it explains the latest deadlock of the server.",
		Example: "  locktop deadlock -h db1\n  locktop deadlock error.log\n  kubectl logs mysql-0 | locktop deadlock -",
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
			if recording.IsOne(path) {
				return errors.Join(o.recordedDeadlocks(cmd, path, asked, &out), buffered.Flush())
			}
			return errors.Join(o.savedDeadlocks(cmd, path, &out), buffered.Flush())
		},
	}
	cmd.Flags().BoolVar(&out.JSON, "json", false, "print JSON")
	cmd.Flags().BoolVar(&out.All, "all", false, "print every deadlock as it is read, and not one for each bug")
	cmd.Flags().BoolVar(&out.Raw, "raw", false, "add each report's raw text")
	asked.define(cmd)
	return cmd
}

func (o *options) recordedDeadlocks(cmd *cobra.Command, path string, asked part, out *report.Deadlocks) error {
	r, err := o.openRecording(cmd, path, asked)
	if err != nil {
		return err
	}
	for _, track := range r.tracks {
		counted, damage, err := study.EachDeadlock(track.Segments, r.window, func(d model.Deadlock) error {
			d.Node = cmp.Or(d.Node, track.Server)
			return cmp.Or(cmd.Context().Err(), out.Add(redact.Apply(o.level(), d)))
		})
		if out.Counted += counted; err != nil {
			return err
		} else if damage != nil {
			warn(cmd, damage.Error())
		}
	}
	return out.Close("The recording has no deadlock.")
}

func (o *options) latestDeadlock(cmd *cobra.Command, out *report.Deadlocks) error {
	s, err := o.connect(cmd)
	if err != nil {
		return err
	}
	defer s.Close()
	snapshot, err := s.Snapshot(cmd.Context())
	if err != nil {
		return err
	}
	deadlocks := redact.Apply(o.level(), snapshot.Deadlocks)
	if blind := snapshot.Blind(model.SectionDeadlocks); blind != nil && len(deadlocks) == 0 {
		return fmt.Errorf("could not look: %s. %s", present.Say(blind.Problem), present.Say(blind.Fix))
	} else if blind != nil {
		warn(cmd, present.Say(blind.Problem))
	}
	if len(deadlocks) > 0 {
		err = out.Add(deadlocks[len(deadlocks)-1])
	}
	return errors.Join(err, out.Close("The server remembers no deadlock."))
}

func (o *options) savedDeadlocks(cmd *cobra.Command, path string, out *report.Deadlocks) error {
	in, done, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer done()
	if isTerminal(in.in) {
		warn(cmd, "paste the report, then press Ctrl+D")
	}
	defer in.clear()
	var start firstBytes
	// The live heap is tiny here, so the default would collect all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(300))
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	var failure error
	found, screen, ticks := make(chan model.Deadlock, 16), hasScreen(cmd), time.Tick(300*time.Millisecond)
	go func() {
		defer close(found)
		failure = innodb.ScanDeadlocks(io.TeeReader(in, &start), nil, func(d model.Deadlock) error {
			select {
			case found <- d:
			case <-ctx.Done():
			}
			return ctx.Err()
		})
	}()
	for {
		select {
		case d, more := <-found:
			if screen {
				in.clear()
			}
			if !more && failure != nil {
				return fmt.Errorf("%s: %w%s", path, failure, start.forWhy("; "))
			}
			if !more {
				return closeSaved(cmd, out, &start)
			}
			if err := out.Add(redact.Apply(redact.Wrapped{Level: o.level()}, d)); err != nil {
				return err
			}
		case <-ticks:
			in.show()
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
}

func closeSaved(cmd *cobra.Command, out *report.Deadlocks, start *firstBytes) error {
	none := "There is no deadlock in the input. locktop looks for InnoDB's LATEST DETECTED DEADLOCK section, and for deadlocks in an error log."
	if out.Count() > 0 {
		return out.Close(none)
	}
	hint := start.forWhy("")
	if hint != "" && out.JSON {
		warn(cmd, hint)
	}
	return out.Close(strings.TrimSpace(none + "\n" + present.Sentence(hint)))
}

// firstBytes keeps the start of an input, to tell what it is.
type firstBytes []byte

func (f *firstBytes) Write(more []byte) (int, error) {
	const most = 1 << 20
	*f = append(*f, more[:min(len(more), most-len(*f))]...)
	return len(more), nil
}

const isQueryLog = "the input is a server's log of statements, in which locktop audit looks for risks"

// forWhy points to the other command, where the input is its kind of evidence.
func (f *firstBytes) forWhy(before string) string {
	if querylog.Sniff(*f) != "" {
		return before + isQueryLog
	}
	var evidence paste.Evidence
	_ = evidence.Read(bytes.NewReader(*f)) // what it has found by then is enough
	if !evidence.ShowsAMoment() && evidence.Errors == nil {
		return ""
	}
	return before + "the input has other evidence (" + strings.Join(evidence.Kinds(), ", ") + "), which locktop why explains"
}
