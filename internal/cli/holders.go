package cli

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/link"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/model"
)

func (o *options) holdersCommand() *cobra.Command {
	var asJSON bool
	var wait time.Duration
	cmd := &cobra.Command{
		Use: "holders TABLE...", Short: "List those who would make a DDL on a table wait", Args: arguments(1, 100),
		Long: "holders answers whether it is safe to ALTER now, through views and foreign keys too. It takes no\n" +
			"lock. It exits 0 when the way is clear, 2 when it is not, and 3 when it cannot tell.",
		Example:     "  locktop holders shop.orders\n  locktop holders shop.orders --wait 60s && mysql < migration.sql",
		Annotations: exitsAsCheck,
		RunE: func(cmd *cobra.Command, args []string) error {
			holders, err := o.awaitClear(cmd, args, wait)
			if err != nil && asJSON { // a script that reads only the output must not take that for clear
				_, _ = cmd.OutOrStdout().Write(report.HoldersJSON(model.Holders{Blind: &model.Notice{Problem: err.Error()}}))
			}
			if err != nil {
				return err
			}
			holders = redact.Apply(o.level(), holders)
			err = write(cmd, asJSON, func() []byte { return report.HoldersJSON(holders) }, func() string { return report.Holders(holders, textWidth(cmd)) })
			return cmp.Or(err, error(exit{code: int(report.HoldersState(holders))}))
		},
	}
	cmd.Flags().Var((*seconds)(&wait), "wait", "wait up to this long for the way to be clear")
	cmd.Flags().Lookup("wait").DefValue = "0"
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

// passing is how long a holder must last to count. A busy table always has some that last less.
const passing = 300 * time.Millisecond

func (o *options) awaitClear(cmd *cobra.Command, args []string, wait time.Duration) (model.Holders, error) {
	tables := slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.Contains(arg, "://") })
	if err := o.settle(cmd, slices.DeleteFunc(args, func(arg string) bool { return slices.Contains(tables, arg) })); err != nil {
		return model.Holders{}, err
	}
	if len(tables) == 0 {
		return model.Holders{}, usage("name a table: %s", cmd.UseLine())
	}
	for i, table := range tables {
		if o.database != "" && !strings.Contains(table, ".") {
			tables[i] = o.database + "." + table
		}
	}
	s, err := o.connect(cmd)
	if err != nil {
		return model.Holders{}, err
	}
	defer s.Close()
	var before []model.Holder
	// A young holder gets a second look at first, and after a lasting one: it may be the same job's next transaction.
	for deadline, wary := time.Now().Add(wait), true; ; {
		start := time.Now()
		now, err := s.Holders(cmd.Context(), tables)
		if err != nil {
			return now, err
		}
		seen := now.Holders
		now.Holders = lasting(seen, before)
		blocked := report.HoldersState(now) == report.Critical
		undecided := wary && len(now.Holders) < len(seen) && (before == nil || !blocked)
		if wary = blocked; !undecided && (!blocked || time.Now().After(deadline)) {
			return now, nil
		}
		if before = seen; !link.Pause(cmd.Context(), max(passing, 9*time.Since(start))) {
			return now, context.Cause(cmd.Context())
		}
	}
}

// lasting keeps the holders that are a second old, or were in the same transaction or statement at the look before.
func lasting(now, before []model.Holder) []model.Holder {
	return slices.DeleteFunc(slices.Clone(now), func(h model.Holder) bool {
		return h.Seconds <= 1 && !slices.ContainsFunc(before, func(was model.Holder) bool {
			timed := h.Hold.Seconds > 0 || h.Session.Seconds != math.Floor(h.Session.Seconds)
			sameTrx := h.Session.Trx == nil || was.Session.Trx != nil && h.Session.Trx.ID == was.Session.Trx.ID && h.Session.Trx.Started == was.Session.Trx.Started
			return was.Session.ID == h.Session.ID && sameTrx && (!timed || max(h.Hold.Seconds, h.Session.Seconds) >= passing.Seconds())
		})
	})
}
