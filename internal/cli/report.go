package cli

import (
	"context"
	"errors"
	"io"

	"github.com/spf13/cobra"

	"locktop/internal/report"
	"locktop/source/replay"
)

func (o *options) reportCommand() *cobra.Command {
	var baselinePath string
	cmd := &cobra.Command{
		Use: "report FILE", Short: "Write up a recording in Markdown, or compare two", Args: arguments(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			err := o.settle(cmd, nil)
			read := func(path string) (study *report.Study) {
				if err == nil && path != "" {
					err = withRecording(path, func(recording replay.Recording) (err error) {
						study, err = o.study(cmd, recording)
						return err
					})
				}
				return study
			}
			study, baseline := read(args[0]), read(baselinePath)
			if err == nil && study == nil {
				err = usage("name the recording: %s", cmd.UseLine())
			}
			if err == nil {
				_, err = io.WriteString(cmd.OutOrStdout(), report.Markdown(study, baseline))
			}
			return err
		},
	}
	cmd.Flags().StringVar(&baselinePath, "baseline", "", "compare with this earlier `recording`")
	return cmd
}

func (o *options) study(cmd *cobra.Command, recording replay.Recording) (*report.Study, error) {
	ctx, stop := context.WithCancel(cmd.Context())
	defer stop()
	if status := <-recording.Follow(ctx); status.Warning != "" {
		warn(cmd, status.Warning)
	}
	if stop(); len(recording.Marks()) == 0 {
		return nil, errors.New("the recording holds no reading")
	}
	return report.NewStudy(cmd.Context(), recording, o.limits, o.level())
}
