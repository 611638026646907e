package cli

import (
	"github.com/spf13/cobra"

	"locktop/internal/report"
)

func (o *options) doctorCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "doctor [URL]", Short: "Say what this server and account hide, and what would show it", Args: arguments(0, 1),
		Long: "doctor lists each blind spot, what it costs, and the setting or grant that lifts it, with whether\n" +
			"that needs a restart. It changes nothing, and exits 0 whatever it finds.",
		Example: "  locktop doctor -h db1\n  locktop doctor --json | jq '.checks[] | select(.ok | not)'",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.settle(cmd, args); err != nil {
				return err
			}
			live, err := o.connect(cmd)
			if err != nil {
				return err
			}
			defer live.Close()
			checks, err := live.Doctor(cmd.Context())
			if err != nil {
				return err
			}
			return write(cmd, asJSON, func() []byte { return report.DoctorJSON(checks) }, func() string { return report.Doctor(live.Address(), checks, textWidth(cmd)) })
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}
