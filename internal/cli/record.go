package cli

import (
	"context"
	"errors"
	"os/signal"
	"runtime"
	"runtime/debug"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/recorder"
	"locktop/internal/recording"
)

// recordFlags are the record command's own settings.
type recordFlags struct {
	*options
	cmd                         *cobra.Command
	duration                    time.Duration
	keep                        retention
	textfile, group, onIncident string
	replicas                    bool
}

func (o *options) recordCommand() *cobra.Command {
	r := recordFlags{options: o, keep: retention{seconds(7 * 24 * time.Hour)}}
	r.cmd = &cobra.Command{
		Use: "record FILE [URL] | --dir DIR [HOST[:PORT]|URL|@GROUP...]", Short: "Record to a new file, or to a folder for as long as it runs", Args: arguments(0, mostServers),
		Long: "With --dir, record is a service. It begins a new file every hour, removes its own oldest, waits for a\n" +
			"server that is not up, and outlives SIGHUP and a full disk. What it could not see is kept as a gap.\n" +
			"Servers that are named as for locktop fleet each get a folder inside DIR, and share its size.",
		Example: "  locktop record night.jsonl.gz --duration 8h\n  locktop record --dir /var/lib/locktop --keep 7d\n" +
			"  locktop record --dir /var/lib/locktop db1 db2 --replicas --group dba --on-incident ./page.sh",
		RunE: func(cmd *cobra.Command, args []string) error {
			flags, isURL := cmd.Flags(), len(args) > 0 && strings.Contains(args[0], "://")
			folderOnly := flags.Changed("keep") || flags.Changed("group") || r.replicas
			switch {
			case o.dir != "" && len(args) > 0 && strings.HasSuffix(args[0], ".gz"): // both a folder and a file
			case o.dir != "":
				return r.toFolder(args, len(args) > 1 || len(args) == 1 && !isURL || r.replicas)
			case len(args) > 0 && len(args) <= 2 && !isURL && !folderOnly:
				return r.toFile(args[0], args[1:])
			}
			return usage("the form is: locktop record FILE [URL], or locktop record --dir DIR [--keep 7d] [HOST...]")
		},
	}
	flags := r.cmd.Flags()
	flags.Var((*seconds)(&r.duration), "duration", "stop after this long (default: at Ctrl+C)")
	flags.Lookup("duration").DefValue = "0"
	flags.Var(&r.keep, "keep", "how long the folder keeps its files, with a unit")
	flags.Lookup("keep").DefValue = "7d"
	flags.StringVar(&r.textfile, "prometheus-file", "", "also keep the gauges of check --prometheus in this `file`")
	flags.StringVar(&r.group, "group", "", "let this Unix `group` read the folder, and add its kills and notes")
	flags.BoolVar(&r.replicas, "replicas", false, "also record the replicas that the servers report, with the same credentials")
	flags.StringVar(&r.onIncident, "on-incident", "", "run this shell `command` as an incident starts and ends, with its JSON on the standard input")
	return r.cmd
}

func (r *recordFlags) recorder() *recorder.Recorder {
	return &recorder.Recorder{
		Interval: r.interval, Duration: r.duration, Limits: r.limits, Redact: r.level(), Textfile: r.textfile, OnIncident: r.onIncident,
		Log: func(text string) { warn(r.cmd, text) },
	}
}

func (r *recordFlags) toFile(path string, target []string) error {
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
	warn(r.cmd, "recording to "+path+"; Ctrl+C stops")
	return errors.Join(r.recorder().ToFile(r.cmd.Context(), s, file), file.Close())
}

func (r *recordFlags) toFolder(targets []string, isFleet bool) (err error) {
	signal.Ignore(syscall.SIGHUP, syscall.SIGPIPE)
	store := &recording.Store{Dir: r.dir, Keep: time.Duration(r.keep.seconds)}
	members, err := r.recorded(targets, isFleet)
	if err != nil {
		return err
	}
	defer closeAll(members)
	if store.MaxSize = r.maxSize.bytes; r.maxSize.bare && r.maxSize.bytes < 1<<20 {
		return usage("--max-size %d is in bytes, and would delete nearly everything; add a unit, such as %[1]dM", r.maxSize.bytes)
	}
	if isFleet {
		r.interval = r.intervalOfAFleet(r.cmd)
		// The work comes in crumbs, for each of which a spare thread would wake and find nothing.
		const serversPerThread = 100
		defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(min(1+len(members)/serversPerThread, runtime.GOMAXPROCS(0))))
		defer debug.SetGCPercent(debug.SetGCPercent(fleetGCPercent))
	}
	if r.group != "" {
		if store.Group, err = groupID(r.group); err != nil {
			return err
		}
	}
	if err = store.Open(); err != nil {
		return err
	}
	defer store.Close()
	announce(store.Dir)
	warn(r.cmd, "recording to "+store.Dir)
	var servers []recorder.Server
	for _, m := range members {
		servers = append(servers, r.serverOf(m))
	}
	return r.recorder().ToFolder(r.cmd.Context(), store, servers)
}

// recorded has one server with no name, unless it is a fleet.
func (r *recordFlags) recorded(targets []string, isFleet bool) ([]member, error) {
	if isFleet && len(targets) > 0 {
		return r.members(r.cmd, targets)
	}
	if err := r.settle(r.cmd, targets); err != nil {
		return nil, err
	}
	s, err := r.server(r.cmd)
	if err != nil {
		return nil, err
	}
	only := member{Server: s, settings: r.connection}
	if isFleet {
		only.name = s.Address()
	}
	return []member{only}, nil
}

func (r *recordFlags) serverOf(m member) recorder.Server {
	s := recorder.Server{Name: m.name, Live: m.Server}
	if r.replicas {
		s.Replicas = func(ctx context.Context) (replicas []recorder.Server, problem string) {
			found, problem := m.replicas(ctx)
			for _, replica := range found {
				replicas = append(replicas, r.serverOf(replica))
			}
			return replicas, problem
		}
	}
	return s
}
