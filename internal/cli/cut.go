package cli

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/words"
	"locktop/model"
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
	if damage := reader.Damage(); damage != nil {
		warn(r.cmd, damage.Error())
	}
	marks, journal := r.window.Marks(reader.Marks()), reader.Journal()
	gaps := slices.DeleteFunc(journal.Gaps, func(g model.Gap) bool { return !r.window.Overlaps(g.From, g.Until) })
	if len(marks) == 0 && len(gaps) == 0 {
		return r.errEmpty()
	}
	file, err := recording.Create(path, r.maxSize.bytes)
	if err != nil {
		return err
	}
	mask := r.mask()
	add := func(e recording.Entry) { err = cmp.Or(err, file.Add(redact.Apply(mask, e))) }
	journal.Gaps = nil
	for _, e := range recording.EntriesOf(journal, r.window) {
		add(e)
	}
	copied := 0
	for i := 0; i < len(marks) && err == nil; i++ {
		reading, unread := reader.Reading(marks[i].Seq)
		if unread != nil {
			gaps = append(gaps, model.Gap{From: marks[max(i-1, 0)].At, Until: marks[min(i+1, len(marks)-1)].At, Reason: recording.Damaged})
			continue
		}
		add(recording.Entry{Mark: &marks[i], Reading: reading})
		copied++
	}
	slices.SortStableFunc(gaps, func(a, b model.Gap) int { return a.From.Compare(b.From) })
	for _, gap := range gaps {
		add(recording.Entry{Gap: &gap})
	}
	if err = errors.Join(err, file.Close()); err != nil {
		return err
	}
	wrote := words.Count(copied, "reading")
	if len(gaps) > 0 {
		wrote += " and " + words.Count(len(gaps), "gap")
	}
	warn(r.cmd, "wrote "+wrote+" to "+path)
	return nil
}
