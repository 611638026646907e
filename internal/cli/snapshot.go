package cli

import (
	"io"

	"github.com/spf13/cobra"

	"locktop/internal/present"
	"locktop/internal/report"
)

func (o *options) snapshotCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use: "snapshot [URL]", Short: "Print one reading, as text or JSON", Args: arguments(0, 1),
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
	g, err := o.readOnce(cmd)
	switch {
	case err != nil:
	case asJSON:
		_, err = cmd.OutOrStdout().Write(report.SnapshotJSON(g))
	default:
		_, err = io.WriteString(cmd.OutOrStdout(), report.Text(g, present.View{Width: textWidth(cmd), Limits: o.limits}))
	}
	return err
}
