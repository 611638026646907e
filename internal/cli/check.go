package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"locktop/internal/report"
)

func (o *options) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "check [URL]", Short: "Compare one reading with thresholds, as a monitoring plugin does", Args: arguments(0, 1),
		Long: "check prints one line. It exits 0 when all is well, 1 for an old transaction or too many\n" +
			"connections, 2 for too many waiters or too long a wait, and 3 when it could not look.",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.settle(cmd, args); err != nil {
				return err
			}
			g, err := o.readOnce(cmd)
			if err != nil {
				return err
			}
			state, text := report.Check(g, o.limits)
			if text += "\n"; o.prometheus {
				text = report.Prometheus(g, state)
			}
			if _, err = fmt.Fprint(cmd.OutOrStdout(), text); err != nil {
				state = report.Unknown
			}
			return exit{code: int(state)}
		},
	}
	cmd.Flags().BoolVar(&o.prometheus, "prometheus", false, "print gauges for node_exporter's textfile collector")
	return cmd
}

// checkFailed answers any failure as a plugin must, even a mistyped flag.
func (o *options) checkFailed(cmd *cobra.Command, message string) int {
	if o.prometheus {
		warn(cmd, message)
		fmt.Fprint(cmd.OutOrStdout(), report.Prometheus(nil, report.Unknown))
	} else {
		fmt.Fprintln(cmd.OutOrStdout(), report.CheckLine(report.Unknown, message))
	}
	return int(report.Unknown)
}
