package cli

import (
	"cmp"
	"slices"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"locktop/internal/report"
	"locktop/internal/study"
)

func (o *options) incidentsCommand() *cobra.Command {
	var asJSON bool
	var asked part
	var filter study.Filter
	var order string
	cmd := &cobra.Command{
		Use: "incidents RECORDING", Short: "List what happened in a recording, a line each", Args: arguments(1, 1),
		Long:    "incidents lists pile-ups, spells of chronic contention and bursts of deadlocks, and the gaps in which\nlocktop could not look. A RECORDING is a file or a recorder's folder.",
		Example: "  locktop incidents /var/lib/locktop --since 12h\n  locktop incidents /var/lib/locktop --sort lost --table orders",
		RunE: func(cmd *cobra.Command, args []string) error {
			if order != "time" && order != "lost" {
				return usage("--sort is time or lost")
			}
			r, err := o.openRecording(cmd, args[0], asked)
			if err != nil {
				return err
			}
			history, err := r.history()
			if err != nil {
				return err
			}
			if history.Damage != "" {
				warn(cmd, history.Damage)
			}
			if !r.window.From.IsZero() && r.window.Until.IsZero() && r.isFolder() {
				r.window.Until = time.Now() // so that a recorder that has stopped shows
			}
			if filter.Server = asked.server; o.typedAConnection() {
				filter.User = ""
			}
			history = history.Within(r.window)
			picked := history.Only(filter)
			if order == "lost" {
				slices.SortStableFunc(picked.Incidents, func(a, b study.Incident) int { return cmp.Compare(b.Waited, a.Waited) })
			}
			return write(cmd, asJSON, func() []byte { return report.IncidentsJSON(picked) }, func() string {
				width := 0 // a pipe gets one line for each
				if hasScreen(cmd) {
					width = textWidth(cmd)
				}
				return report.Incidents(picked, order == "lost", len(history.Incidents)-len(picked.Incidents), width)
			})
		},
	}
	flags := cmd.Flags()
	flags.BoolVar(&asJSON, "json", false, "print JSON")
	flags.StringVar(&order, "sort", "time", "the `order`: time, or lost for the most time lost first")
	flags.StringVar(&filter.Table, "table", "", "only those in which this `table` was waited for")
	flags.StringVar(&filter.User, "user", "", "only those in which the account with this `name` held the lock")
	flags.StringVar(&filter.Origin, "origin", "", "only those whose locking statement has this `text` in its file or route")
	// That --user hides the connection's, whose short form an alias may still pass.
	flags.StringP("connection-user", "u", "", "")
	flags.Lookup("connection-user").Hidden = true
	asked.define(cmd)
	return cmd
}

// typedAConnection is true where an alias passes a host or a password to every command, and so its --user as well.
func (o *options) typedAConnection() (typed bool) {
	o.mysqlFlags.VisitAll(func(flag *pflag.Flag) { typed = typed || flag.Changed })
	return typed
}
