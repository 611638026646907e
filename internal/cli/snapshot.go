package cli

import (
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/report"
)

func (o *options) snapshotCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "snapshot [URL]", Short: "Print one reading, as text or JSON", Args: arguments(0, 1),
		Example: "  locktop snapshot -h db1\n  locktop snapshot --json | jq '.fixes[0]'",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.settle(cmd, args); err != nil {
				return err
			}
			return o.snapshot(cmd, asJSON)
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func (o *options) snapshot(cmd *cobra.Command, asJSON bool) error {
	answer, err := o.answer(cmd, time.Second)
	if err != nil {
		return err
	}
	return write(cmd, asJSON, func() []byte { return report.SnapshotJSON(answer) }, func() string { return report.Text(answer, textWidth(cmd)) })
}
