package cli

import (
	"io"

	"github.com/spf13/cobra"

	"locktop/internal/report"
	"locktop/internal/study"
)

func (o *options) reportCommand() *cobra.Command {
	var baselinePath string
	var number int
	var times typedTimes
	cmd := &cobra.Command{
		Use: "report RECORDING", Short: "Write up a recording or one incident in Markdown, or compare two", Args: arguments(1, 1),
		Example: "  locktop report /var/lib/locktop --incident 3\n  locktop report after.jsonl.gz --baseline before.jsonl.gz",
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := o.openRecording(cmd, args[0], times)
			if err != nil {
				return err
			}
			var text string
			if cmd.Flags().Changed("incident") {
				text, err = r.ticket(number)
			} else {
				text, err = r.longForm(baselinePath)
			}
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), text)
			}
			return err
		},
	}
	cmd.Flags().IntVar(&number, "incident", 0, "write a ticket for the incident with this `number`, as locktop incidents gives it")
	cmd.Flags().StringVar(&baselinePath, "baseline", "", "compare with this earlier `recording`")
	cmd.MarkFlagsMutuallyExclusive("incident", "baseline")
	times.define(cmd)
	return cmd
}

func (r *opened) ticket(number int) (string, error) {
	listed, err := r.narrowTo(number)
	if err != nil {
		return "", err
	}
	s, err := r.study()
	if err != nil {
		return "", err
	}
	incident := s.Nearest(listed.From, listed.Trouble)
	if incident == nil {
		return report.Markdown(s, nil), nil
	}
	return report.Ticket(s, incident), nil
}

func (r *opened) longForm(baselinePath string) (string, error) {
	s, err := r.study()
	var baseline *study.Study
	if err == nil && baselinePath != "" {
		baseline, err = r.studyRecording(r.cmd, baselinePath, typedTimes{})
	}
	if err != nil {
		return "", err
	}
	return report.Markdown(s, baseline), nil
}
