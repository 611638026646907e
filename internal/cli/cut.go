package cli

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/words"
)

func (o *options) cutCommand() *cobra.Command {
	var number int
	var times typedTimes
	cmd := &cobra.Command{
		Use: "cut RECORDING NEW-FILE", Short: "Copy one incident into a small recording, to hand over", Args: arguments(2, 2),
		Long:    "cut copies an incident, or the time from --since to --until. With --redact, every value becomes an\nalias such as ?1, which is the same wherever the value was.",
		Example: "  locktop cut /var/lib/locktop 0312.jsonl.gz --incident 3 --redact",
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := o.openRecording(cmd, args[0], times)
			if err == nil && cmd.Flags().Changed("incident") {
				_, err = r.narrowTo(number)
			}
			if err != nil {
				return err
			}
			return r.cut(args[1])
		},
	}
	cmd.Flags().IntVar(&number, "incident", 0, "the incident's `number`, as locktop incidents gives it")
	times.define(cmd)
	return cmd
}

func (r *opened) cut(path string) error {
	joined := recording.Join(r.window.Segments(r.segments)...)
	defer joined.Close()
	reader, err := recording.Open(joined)
	if err != nil {
		return fmt.Errorf("cannot open %s: %w", r.path, err)
	}
	marks := r.window.Marks(reader.Marks())
	if len(marks) == 0 {
		return r.errEmpty()
	}
	file, err := recording.Create(path, r.maxSize)
	if err != nil {
		return err
	}
	mask := r.mask()
	for _, e := range recording.EntriesOf(reader.Journal(), r.window) {
		err = cmp.Or(err, file.Add(redact.Apply(mask, e)))
	}
	for _, mark := range marks {
		reading, unread := reader.Reading(mark.Seq)
		if err = cmp.Or(err, unread, file.Add(redact.Apply(mask, recording.Entry{Mark: &mark, Reading: reading}))); err != nil {
			break
		}
	}
	if err = errors.Join(err, file.Close()); err == nil {
		warn(r.cmd, "wrote "+words.Count(len(marks), "reading")+" to "+path)
	}
	return err
}
