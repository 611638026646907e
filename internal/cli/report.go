package cli

import (
	"io"

	"github.com/spf13/cobra"

	"locktop/internal/report"
	"locktop/internal/study"
)

func (o *options) reportCommand() *cobra.Command {
	var baselinePath string
	var asked part
	cmd := &cobra.Command{
		Use: "report RECORDING", Short: "Write up a recording or one incident in Markdown, or compare two", Args: arguments(1, 1),
		Example: "  locktop report /var/lib/locktop --incident 3\n  locktop report after.jsonl.gz --baseline before.jsonl.gz",
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := o.openRecording(cmd, args[0], asked)
			if err != nil {
				return err
			}
			var text string
			if cmd.Flags().Changed("incident") {
				text, err = r.ticket()
			} else {
				text, err = r.longForm(baselinePath)
			}
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	asked.defineIncident(cmd, "write a ticket for")
	cmd.Flags().StringVar(&baselinePath, "baseline", "", "compare with this earlier `recording`")
	cmd.MarkFlagsMutuallyExclusive("incident", "baseline")
	asked.define(cmd)
	return cmd
}

func (r *opened) ticket() (string, error) {
	history, incident, err := r.chosen()
	if err != nil {
		return "", err
	}
	return report.Ticket(history, incident, r.limits), nil
}

func (r *opened) longForm(baselinePath string) (string, error) {
	s, err := r.study()
	var baseline *study.Study
	if err == nil && baselinePath != "" {
		baseline, err = r.studyRecording(r.cmd, baselinePath, part{server: r.part.server})
	}
	if err != nil {
		return "", err
	}
	return report.Markdown(s, baseline), nil
}
