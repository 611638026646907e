package cli

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/monitor"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/server"
	"locktop/internal/study"
	"locktop/internal/words"
	"locktop/model"
	"locktop/source"
)

// recorder is the record command's settings.
type recorder struct {
	*options
	cmd           *cobra.Command
	duration      time.Duration
	keep          retention
	dir, textfile string
	// readings counts those that have reached the disk, since the file was deleted if it was.
	readings int
	deleted  bool
}

func (o *options) recordCommand() *cobra.Command {
	r := recorder{options: o, keep: retention{seconds(7 * 24 * time.Hour)}}
	r.cmd = &cobra.Command{
		Use: "record FILE|--dir DIR [URL]", Short: "Record to a new file, or to a folder for as long as it runs", Args: arguments(0, 2),
		Long: "With --dir, record is a service. It begins a new file every hour, removes its own oldest, waits for a\n" +
			"server that is not up, and outlives SIGHUP and a full disk. What it could not see is kept as a gap.",
		Example: "  locktop record night.jsonl.gz --duration 8h\n  locktop record --dir /var/lib/locktop --keep 7d",
		RunE: func(cmd *cobra.Command, args []string) error {
			isURL := len(args) > 0 && strings.Contains(args[0], "://")
			switch {
			case r.dir != "" && (len(args) == 0 || len(args) == 1 && isURL):
				return r.toFolder(args)
			case r.dir == "" && len(args) > 0 && !isURL && !cmd.Flags().Changed("keep"):
				return r.toFile(args[0], args[1:])
			}
			return usage("the form is: locktop record FILE [URL], or locktop record --dir DIR [--keep 7d] [URL]")
		},
	}
	flags := r.cmd.Flags()
	flags.Var((*seconds)(&r.duration), "duration", "stop after this long (default: at Ctrl+C)")
	flags.Lookup("duration").DefValue = "0"
	flags.StringVar(&r.dir, "dir", "", "record to this `folder`")
	flags.Var(&r.keep, "keep", "how long the folder keeps its files, with a unit")
	flags.Lookup("keep").DefValue = "7d"
	flags.StringVar(&r.textfile, "prometheus-file", "", "also keep the gauges of check --prometheus in this `file`")
	return r.cmd
}

func (r *recorder) toFile(path string, target []string) error {
	if err := r.settle(r.cmd, target); err != nil {
		return err
	}
	s, err := r.connect(r.cmd)
	if err != nil {
		return err
	}
	defer s.Close()
	file, err := recording.Create(path, r.maxSize.bytes)
	if err != nil {
		return err
	}
	file.BegunAgain = r.begunAgain
	warn(r.cmd, "recording to "+path+"; Ctrl+C stops")
	return errors.Join(r.run(s, file), file.Close())
}

func (r *recorder) toFolder(target []string) error {
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	if err := r.settle(r.cmd, target); err != nil {
		return err
	}
	if r.maxSize.bare && r.maxSize.bytes < 1<<20 {
		return usage("--max-size %d is in bytes, and would delete nearly everything; add a unit, such as %[1]dM", r.maxSize.bytes)
	}
	s, err := r.server(r.cmd)
	if err != nil {
		return err
	}
	defer s.Close()
	var indexing sync.WaitGroup
	defer indexing.Wait()
	folder := &recording.Folder{Dir: r.dir, Keep: time.Duration(r.keep.seconds), MaxSize: r.maxSize.bytes, BegunAgain: r.begunAgain}
	folder.Finished = func(segment recording.Segment) {
		indexing.Go(func() { _, _ = study.Index(context.Background(), segment, r.limits) }) // a reader makes one that is missing
	}
	if err = folder.Open(); err != nil {
		return err
	}
	warn(r.cmd, "recording to "+r.dir)
	return errors.Join(r.run(s, folder), folder.Close())
}

func (r *recorder) begunAgain() {
	r.readings, r.deleted = 0, true
	r.log("the file was deleted or moved, so it begins again, with a gap")
}

func (r *recorder) log(text string) { warn(r.cmd, time.Now().Format(time.DateTime)+" "+text) }

// run ends at a file's first failure. A folder's failures, like the server's, are told once each.
func (r *recorder) run(s *server.Server, file monitor.File) (failure error) {
	ctx, stop := context.WithCancel(r.cmd.Context())
	defer stop()
	if r.duration > 0 {
		defer time.AfterFunc(r.duration, stop).Stop()
	}
	// Enough for the contention of one scrape, or of a slow job's period.
	memory := &recording.Memory{Readings: 120}
	lastTrouble := ""
	monitor.New(s, monitor.Options{Interval: r.interval, Redact: r.level(), File: file, Memory: memory}).Run(ctx, func(status source.Status) {
		if status.Warning != "" && r.dir == "" {
			failure = errors.New(status.Warning)
			stop()
			return
		}
		troubles := []string{status.Warning, r.writeGauges(r.gauges(memory, status))}
		if status.Err != nil {
			troubles = append(troubles, "reconnecting: "+status.Err.Error())
		} else if status.Warning == "" {
			r.readings++
		}
		trouble := strings.Join(slices.DeleteFunc(troubles, func(text string) bool { return text == "" }), "; ")
		if trouble != lastTrouble {
			r.log(cmp.Or(trouble, "reconnected, and recording"))
		}
		lastTrouble = trouble
	})
	if trouble := r.writeGauges(report.Prometheus(nil, report.Unknown) + report.RecordingGauge(false)); trouble != "" {
		r.log(trouble)
	}
	recorded := "recorded " + words.Count(r.readings, "reading")
	if r.deleted {
		recorded += " since the file was lost"
	}
	warn(r.cmd, recorded)
	return failure
}

func (r *recorder) gauges(memory *recording.Memory, status source.Status) string {
	if r.textfile == "" {
		return ""
	}
	recording := report.RecordingGauge(status.Warning == "")
	if status.Err != nil {
		return report.Prometheus(nil, report.Unknown) + recording
	}
	marks := memory.Marks()
	latest, _ := memory.Reading(marks[len(marks)-1].Seq) // it has just been added
	const scrape = 16 * time.Second
	window := model.Recent(marks, scrape)
	if period := model.Lately(marks); len(period) > len(window) {
		window = period
	}
	answer := present.NewAnswer(latest, r.limits, model.Contend(window), model.Blame{})
	state, _ := report.Check(answer)
	return report.Prometheus(answer, state) + recording
}

// writeGauges replaces the file in one step, so that no scrape sees half of it. It returns why it could not.
func (r *recorder) writeGauges(text string) string {
	if r.textfile == "" {
		return ""
	}
	err := os.WriteFile(r.textfile+".new", []byte(text), 0o644)
	if err == nil {
		err = os.Rename(r.textfile+".new", r.textfile)
	}
	if err == nil {
		return ""
	}
	// Old gauges would pass for a calm server. Emptying the file needs neither room on the disk nor a right to the folder.
	_, _ = os.Truncate(r.textfile, 0), os.Remove(r.textfile+".new")
	return "cannot write the gauges: " + err.Error()
}
