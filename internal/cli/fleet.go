package cli

import (
	"cmp"
	"context"
	"io"
	"net"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"locktop/internal/connect"
	"locktop/internal/present"
	"locktop/internal/report"
	"locktop/internal/server"
	"locktop/internal/words"
	"locktop/tui"
)

const (
	// A fleet is polled less often than one server, and keeps fewer readings of each.
	fleetInterval = 2 * time.Second
	fleetReadings = 300
	mostServers   = 500
	// A fleet's live heap is small beside what each poll throws away.
	fleetGCPercent = 250
)

// member is a server of the fleet, with the settings that reach it.
type member struct {
	name string
	*server.Server
	settings connect.Settings
}

func (o *options) fleetCommand() *cobra.Command {
	var asJSON, replicas bool
	cmd := &cobra.Command{
		Use: "fleet HOST[:PORT]|URL|@GROUP...", Short: "Watch many servers, a row each, the worst first", Args: arguments(1, mostServers),
		Long: "fleet shows a row for each server, and enter opens its screen. @GROUP is a group of an option file\n" +
			"or a login path, so that credentials can differ. Without a screen it exits as check does.",
		Example:     "  locktop fleet db1 db2:3307 @billing\n  locktop fleet db1 --replicas --json",
		Annotations: exitsAsCheck,
		RunE: func(cmd *cobra.Command, args []string) error {
			members, err := o.members(cmd, args)
			if err != nil {
				return err
			}
			if replicas {
				var missed []string
				members, missed = withReplicas(cmd.Context(), members)
				for _, problem := range missed {
					warn(cmd, problem)
				}
			}
			defer closeAll(members)
			if hasScreen(cmd) && !asJSON {
				return o.showFleet(cmd, members)
			}
			rows := o.lookAtAll(cmd.Context(), members)
			err = write(cmd, asJSON, func() []byte { return report.FleetJSON(rows) }, func() string { return report.Fleet(rows, textWidth(cmd)) })
			return cmp.Or(err, error(exit{code: int(report.FleetState(rows))}))
		},
	}
	cmd.Flags().BoolVar(&replicas, "replicas", false, "also contact the replicas that these servers report, with the same credentials")
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (o *options) members(cmd *cobra.Command, args []string) (members []member, err error) {
	if err = o.settle(cmd, nil); err != nil {
		return nil, err
	}
	password := sync.OnceValues(func() (string, error) { return prompt(cmd) })
	for _, arg := range args {
		m := member{}
		if m.settings, err = o.settingsOf(arg); err != nil {
			return nil, err
		}
		if m.settings.Password == askPassword {
			if m.settings.Password, err = password(); err != nil {
				return nil, err
			}
		}
		if m.Server, err = server.New(m.settings); err != nil {
			return nil, err
		}
		if m.name = m.Address(); strings.HasPrefix(arg, "@") {
			m.name = arg
		}
		if !slices.ContainsFunc(members, func(other member) bool { return other.name == m.name }) {
			members = append(members, m)
		}
	}
	return members, nil
}

// settingsOf settles the options afresh for one server. Its own argument beats the flags, which are for all.
func (o *options) settingsOf(arg string) (connect.Settings, error) {
	own := &options{}
	root := own.command()
	root.SetErr(io.Discard) // the warnings have been given
	own.files = o.files
	root.Flags().AddFlagSet(root.PersistentFlags())
	var target []string
	switch group, isGroup := strings.CutPrefix(arg, "@"); {
	case isGroup:
		own.files.Group = group
	case strings.Contains(arg, "://"):
		target = []string{arg}
	case strings.Count(arg, ":") > 1 && !strings.HasPrefix(arg, "["):
		target = []string{"mysql://[" + arg + "]"}
	default:
		target = []string{"mysql://" + arg}
	}
	if target != nil {
		if err := own.applyTarget(target[0]); err != nil {
			return connect.Settings{}, err
		}
	}
	o.mysqlFlags.VisitAll(func(typed *pflag.Flag) {
		groupsOwn := own.files.Group != "" && slices.Contains([]string{"host", "port", "socket", "user", "password"}, typed.Name)
		if flag := own.mysqlFlags.Lookup(typed.Name); typed.Changed && !flag.Changed && !groupsOwn {
			flag.Changed = flag.Value.Set(typed.Value.String()) == nil
		}
	})
	err := own.settle(root, nil)
	return own.connection, err
}

// withReplicas follows each server's list of replicas, and theirs. A server that cannot be asked says so in its own row.
// It also says why some replicas may have been missed.
func withReplicas(ctx context.Context, members []member) (all []member, missed []string) {
	var mu sync.Mutex
	var asking sync.WaitGroup
	var ask func(m member)
	ask = func(m member) {
		if m.Connect(ctx) != nil {
			return
		}
		replicas, problem := m.replicas(ctx)
		mu.Lock()
		defer mu.Unlock()
		if problem != "" {
			missed = append(missed, problem)
		}
		for _, replica := range replicas {
			known := slices.ContainsFunc(members, func(other member) bool { return other.Address() == replica.name })
			if !known && len(members) < mostServers {
				members = append(members, replica)
				asking.Go(func() { ask(replica) })
			}
		}
	}
	for _, m := range slices.Clone(members) {
		asking.Go(func() { ask(m) })
	}
	asking.Wait()
	return members, missed
}

// replicas are those that a connected server reports, with its credentials. The problem says why some may be missing.
func (m member) replicas(ctx context.Context) (replicas []member, problem string) {
	addresses, unnamed, err := m.Replicas(ctx)
	if err != nil {
		problem = m.name + ": " + err.Error()
	} else if unnamed > 0 {
		problem = m.name + " has " + words.Count(unnamed, "replica") + " with no report_host; name each yourself"
	}
	for _, address := range addresses {
		replica := member{name: address, settings: m.settings}
		host, port, _ := net.SplitHostPort(address)
		replica.settings.Host, replica.settings.Socket, replica.settings.Protocol = host, "", "tcp"
		replica.settings.Port, _ = strconv.Atoi(port)
		if replica.Server, err = server.New(replica.settings); err == nil {
			replicas = append(replicas, replica)
		}
	}
	return replicas, problem
}

func closeAll(members []member) {
	for _, m := range members {
		m.Close()
	}
}

func (o *options) lookAtAll(ctx context.Context, members []member) []present.Member {
	rows := make([]present.Member, len(members))
	var looking sync.WaitGroup
	for i, m := range members {
		looking.Go(func() {
			rows[i] = present.Member{Name: m.name, Address: m.Address()}
			rows[i].Answer, rows[i].Err = o.look(ctx, m.Server, time.Second)
		})
	}
	looking.Wait()
	slices.SortStableFunc(rows, present.WorstFirst)
	return rows
}

func (o *options) intervalOfAFleet(cmd *cobra.Command) time.Duration {
	if cmd.Flags().Changed("interval") {
		return o.interval
	}
	return max(o.interval, fleetInterval)
}

func (o *options) showFleet(cmd *cobra.Command, members []member) error {
	defer debug.SetGCPercent(debug.SetGCPercent(fleetGCPercent))
	p := newPollers(cmd.Context())
	defer p.finish()
	screens := make([]tui.Member, len(members))
	for i, m := range members {
		settings, err := o.monitoring()
		if err != nil {
			return err
		}
		settings.Memory.Readings, settings.Interval = fleetReadings, o.intervalOfAFleet(cmd)
		screens[i] = tui.Member{Name: m.name, Options: o.screenOf(p, m.Server, settings), Opened: m.Reserve}
	}
	return tui.RunFleet(p.ctx, screens)
}
