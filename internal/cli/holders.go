package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/link"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/server"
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

const (
	// minHolderAge is how long a holder must last to count. A busy table always has some that last less.
	minHolderAge = 300 * time.Millisecond
	// By maxWatch, the server's whole seconds have shown each holder that lasts.
	maxWatch = 2 * time.Second
)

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
	for deadline := time.Now().Add(wait); ; {
		holders, pause, err := lastingHolders(cmd.Context(), s, tables)
		if err != nil || len(holders.Holders) == 0 || time.Now().After(deadline) {
			return holders, err
		}
		if !link.Pause(cmd.Context(), pause) {
			return holders, context.Cause(cmd.Context())
		}
	}
}

// lastingHolders looks again at the young ones, until each has gone or has lasted. It also returns the rest that a look deserves.
func lastingHolders(ctx context.Context, s *server.Server, tables []string) (now model.Holders, pause time.Duration, err error) {
	var young []model.Holder
	for first := time.Now(); ; {
		start := time.Now()
		if now, err = s.Holders(ctx, tables); err != nil {
			return now, 0, err
		}
		pause = max(minHolderAge, 9*time.Since(start))
		seen, watched := now.Holders, start.Sub(first)
		now.Holders = slices.DeleteFunc(slices.Clone(seen), func(h model.Holder) bool { return !hasLasted(h, young, watched) })
		if young != nil {
			seen = slices.DeleteFunc(seen, func(h model.Holder) bool { return !mayBeSame(h, young) })
		}
		young = seen
		if len(young) == len(now.Holders) || watched > maxWatch {
			return now, pause, nil
		}
		if !link.Pause(ctx, pause) {
			return now, pause, context.Cause(ctx)
		}
	}
}

// mayBeSame reports whether a holder may still be in the transaction in which it was seen before.
func mayBeSame(h model.Holder, before []model.Holder) bool {
	return slices.ContainsFunc(before, func(was model.Holder) bool {
		then, now := was.Session.Trx, h.Session.Trx
		sameTrx := then == nil || now != nil && now.ID == then.ID && now.Started == then.Started
		return was.Session.ID == h.Session.ID && (sameTrx || h.Explicit)
	})
}

func hasLasted(h model.Holder, before []model.Holder, watched time.Duration) bool {
	const rounding = 1 // the server counts a transaction's age in whole seconds
	switch {
	case h.Seconds > rounding, h.Hold.Seconds >= minHolderAge.Seconds():
		return true
	case !mayBeSame(h, before):
		return false
	}
	ranNothing := h.Session.StatementID != "" && slices.ContainsFunc(before, func(was model.Holder) bool {
		return was.Session.ID == h.Session.ID && was.Session.StatementID == h.Session.StatementID
	})
	// Transactions that have only read share an id, and differ only by the second in which they began.
	trx := h.Session.Trx
	return h.Explicit || ranNothing || trx != nil && (trx.Changed > 0 || watched > time.Second)
}
