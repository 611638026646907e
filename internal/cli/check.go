package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/report"
)

func (o *options) checkCommand() *cobra.Command {
	duration := 5 * time.Second
	cmd := &cobra.Command{
		Use: "check [URL]", Short: "Compare the waiting with thresholds, as a monitoring plugin does", Args: arguments(0, 1),
		Long: "check prints one line. It exits 0 when all is well; 1 for some time lost to short waits, an old\n" +
			"transaction or too many connections; 2 for much time lost, too many waiters or too long a wait;\n" +
			"and 3 when it could not look.",
		Example:     "  locktop check -h db1 --max-waiters 25\n  locktop check --prometheus > locktop.prom",
		Annotations: exitsAsCheck,
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.settle(cmd, args); err != nil {
				return err
			}
			answer, err := o.answer(cmd, duration)
			if err != nil {
				return err
			}
			state, text := report.Check(answer)
			if text += "\n"; o.prometheus {
				text = report.Prometheus(answer, state)
			}
			if _, err = fmt.Fprint(cmd.OutOrStdout(), text); err != nil {
				state = report.Unknown
			}
			return exit{code: int(state)}
		},
	}
	cmd.Flags().BoolVar(&o.prometheus, "prometheus", false, "print gauges for node_exporter's textfile collector")
	cmd.Flags().Var((*seconds)(&duration), "duration", "how long to go on looking at a busy server on which all seems well")
	return cmd
}

// exitsAsCheck marks the commands whose every failure is exit code 3.
var exitsAsCheck = map[string]string{"exits": "as check"}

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
