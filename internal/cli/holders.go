package cli

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/link"
	"locktop/internal/reason"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/server"
	"locktop/internal/sqltext"
	"locktop/model"
)

// question is what holders is asked.
type question struct {
	tables []string
	// migration is the path of a file, whose statements are the plan.
	migration string
	plan      []model.Planned
	replicas  bool
	allowed   bool
	wait      time.Duration
}

func (o *options) holdersCommand() *cobra.Command {
	var asJSON bool
	var q question
	cmd := &cobra.Command{
		Use: "holders TABLE... | --sql FILE", Short: "Tell whether it is safe to run a DDL now", Args: arguments(0, 100),
		Long: "holders lists those whom a DDL would wait for, through views and foreign keys too, and a dump that it would\n" +
			"break. With --sql it also tells whether each statement would block writes. It runs nothing and takes no lock.\n" +
			"It exits 0 when the way is clear, 2 when it is not, and 3 when it cannot tell.",
		Example:     "  locktop holders shop.orders\n  locktop holders --sql migration.sql --replicas --wait 60s && mysql < migration.sql",
		Annotations: exitsAsCheck,
		RunE: func(cmd *cobra.Command, args []string) error {
			holders, err := o.awaitClear(cmd, args, q)
			if err != nil && asJSON { // a script that reads only the output must not take that for clear
				_, _ = cmd.OutOrStdout().Write(report.HoldersJSON(model.Holders{Blind: &model.Notice{Problem: model.Quote(err.Error())}}))
			}
			if err != nil {
				return err
			}
			holders = redact.Apply(o.level(), holders)
			err = write(cmd, asJSON, func() []byte { return report.HoldersJSON(holders) }, func() string { return report.Holders(holders, textWidth(cmd)) })
			return cmp.Or(err, error(exit{code: int(report.HoldersState(holders))}))
		},
	}
	cmd.Flags().StringVar(&q.migration, "sql", "", "check each statement of this `file`, or of the standard input for -")
	cmd.Flags().BoolVar(&q.replicas, "replicas", false, "also look at the replicas that the server reports, with the same credentials")
	cmd.Flags().BoolVar(&q.allowed, "allow-blocking", false, "accept statements that block writes to a large table, or that may")
	cmd.Flags().Var((*seconds)(&q.wait), "wait", "wait up to this long for the way to be clear")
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

// complete reads the question's tables or its migration.
func (o *options) complete(cmd *cobra.Command, args []string, q *question) (err error) {
	q.tables = slices.DeleteFunc(slices.Clone(args), func(arg string) bool { return strings.Contains(arg, "://") })
	if err = o.settle(cmd, slices.DeleteFunc(args, func(arg string) bool { return slices.Contains(q.tables, arg) })); err != nil {
		return err
	}
	if (len(q.tables) == 0) == (q.migration == "") {
		return usage("name either tables or a migration: %s", cmd.UseLine())
	}
	for i, table := range q.tables {
		if o.database != "" && !strings.Contains(table, ".") {
			q.tables[i] = o.database + "." + table
		}
	}
	if q.migration != "" {
		q.plan, err = readMigration(cmd, q.migration, o.database)
	}
	return err
}

func (o *options) awaitClear(cmd *cobra.Command, args []string, q question) (model.Holders, error) {
	if err := o.complete(cmd, args, &q); err != nil {
		return model.Holders{}, err
	}
	s, err := o.connect(cmd)
	if err != nil {
		return model.Holders{}, err
	}
	members := []member{{s.Address(), s, o.connection}}
	var missed []string
	if q.replicas {
		members, missed = withReplicas(cmd.Context(), members)
	}
	defer closeAll(members)
	var effects []*model.Effect
	for deadline := time.Now().Add(q.wait); ; {
		holders, pause, err := q.askAll(cmd.Context(), members)
		// A table's definition cannot be read while another DDL has it to itself.
		isDDL := func(h model.Holder) bool { return h.Session.Running().Kind == sqltext.DDL }
		if err == nil && effects == nil && !slices.ContainsFunc(holders.Holders, isDDL) {
			effects, err = s.Effects(cmd.Context(), holders.Plan)
		}
		stops := false
		holders.Address = s.Address()
		for i := range min(len(holders.Plan), len(effects)) {
			if holders.Plan[i].Effect = effects[i]; effects[i] != nil {
				effects[i].Accepted = q.allowed
			}
			stops = stops || effects[i].Stops()
		}
		if holders.Blind == nil && missed != nil {
			holders.Blind = &model.Notice{Problem: model.Quote(missed[0])}
			holders.Coverage = min(holders.Coverage, model.Partial)
		}
		if err != nil || stops || len(holders.Holders) == 0 || time.Now().After(deadline) {
			return holders, err
		}
		if !link.Pause(cmd.Context(), pause) {
			return holders, context.Cause(cmd.Context())
		}
	}
}

// askAll adds the holders of the replicas to those of the first server. A replica that cannot be asked leaves the answer open.
func (q question) askAll(ctx context.Context, members []member) (all model.Holders, pause time.Duration, err error) {
	if all, pause, err = q.lastingHolders(ctx, members[0].Server); err != nil {
		return all, pause, err
	}
	q.tables, q.plan = all.Tables, all.Plan
	for _, replica := range members[1:] {
		var there model.Holders
		if err = replica.Connect(ctx); err == nil {
			there, _, err = q.lastingHolders(ctx, replica.Server)
		}
		if err != nil {
			there.Blind = &model.Notice{Problem: model.Quote(err.Error())}
		}
		all.Coverage = min(all.Coverage, there.Coverage)
		if all.Blind == nil && there.Blind != nil {
			all.Blind = there.Blind
			all.Blind.Problem = reason.OnReplica.With(model.Args{Name: replica.name, Parts: []model.Reason{there.Blind.Problem}})
		}
		for _, holder := range there.Holders {
			holder.Replica = replica.name
			all.Holders = append(all.Holders, holder)
		}
		all.Replicas, all.Caveat = append(all.Replicas, replica.name), cmp.Or(all.Caveat, there.Caveat)
	}
	return all, pause, nil
}

// lastingHolders looks again at the young ones, until each has gone or has lasted. It also returns the rest that a look deserves.
func (q question) lastingHolders(ctx context.Context, s *server.Server) (now model.Holders, pause time.Duration, err error) {
	var young []model.Holder
	for first := time.Now(); ; {
		start := time.Now()
		if now, err = s.Holders(ctx, q.tables, q.plan...); err != nil {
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
	case h.Breaks, h.Age.About() > rounding, h.Hold.Held.About() >= minHolderAge.Seconds():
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
