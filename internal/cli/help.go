package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// Every command accepts all the shared flags, so that one alias serves for all. Its help lists those that it uses.
const (
	thresholds    = "max-transaction max-wait max-metadata-wait max-waiters warn-waiting max-waiting max-connections-percent"
	ofIncidents   = "max-waiters warn-waiting"
	connectsBrief = `To connect, it takes the mysql client's flags and option files: -h, -P, -u, -p, -S,
--ssl-mode, --defaults-file, --login-path and the rest, which locktop --help lists.`
)

var sharedFlagsOf = map[string]struct {
	names    string
	connects bool
}{
	"snapshot": {"redact", true}, "check": {"redact " + thresholds, true}, "profile": {"redact", true},
	"holders": {"redact", true}, "audit": {"redact", true}, "doctor": {"", true}, "deadlock": {"redact", true},
	"fleet": {"interval read-only redact dir", true}, "record": {"dir max-size interval redact " + ofIncidents, true},
	"incidents": {"redact " + ofIncidents, false}, "replay": {"redact", false}, "report": {"redact", false},
	"cut": {"redact max-size", false}, "why": {"redact", false}, "note": {"", false}, "version": {"", false}, "demo": {"redact", false},
}

// showHelp puts a command's examples and own flags first.
func (o *options) showHelp(cmd *cobra.Command, _ []string) {
	var text strings.Builder
	section := func(title, body string) {
		if body = strings.TrimRight(body, " \n"); body != "" {
			fmt.Fprintf(&text, "\n%s:\n%s\n", title, body)
		}
	}
	fmt.Fprintln(&text, cmp.Or(cmd.Long, cmd.Short+"."))
	section("Usage", "  "+cmd.UseLine())
	section("Examples", cmd.Example)
	for _, group := range append(slices.Clip(cmd.Groups()), &cobra.Group{Title: "Commands"}) {
		var commands string
		for _, sub := range cmd.Commands() {
			if sub.IsAvailableCommand() && sub.GroupID == group.ID {
				commands += fmt.Sprintf("  %-11s %s\n", sub.Name(), sub.Short)
			}
		}
		section(group.Title, commands)
	}

	own, connection, shared := pflag.NewFlagSet("", pflag.ContinueOnError), pflag.NewFlagSet("", pflag.ContinueOnError), sharedFlagsOf[cmd.Name()]
	own.AddFlagSet(cmd.LocalNonPersistentFlags())
	cmd.Root().PersistentFlags().VisitAll(func(flag *pflag.Flag) {
		isSetting := o.ownFlags.Lookup(flag.Name) != nil || flag.Name == "help"
		switch {
		case !cmd.HasParent() && !isSetting:
			connection.AddFlag(flag)
		case !cmd.HasParent(), slices.Contains(strings.Fields(shared.names), flag.Name):
			own.AddFlag(flag)
		}
	})
	section("Flags", own.FlagUsagesWrapped(textWidth(cmd)))
	section("Connecting", connection.FlagUsagesWrapped(textWidth(cmd)))
	if shared.connects {
		fmt.Fprintln(&text, "\n"+connectsBrief)
	}
	fmt.Fprint(cmd.OutOrStdout(), text.String())
}
