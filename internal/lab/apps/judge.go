package apps

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source"
)

// This file judges what locktop says of a packaged application, by the server's general log.

// generalLog has each connection's statements, in order.
type generalLog map[string][]string

func readGeneralLog(server *lab.Server) (generalLog, error) {
	rows, err := server.DB.Query("SELECT thread_id, argument FROM mysql.general_log WHERE command_type IN ('Query', 'Execute') AND user_host LIKE 'shop%'")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	log := generalLog{}
	for rows.Next() {
		var connection, statement string
		err = errors.Join(err, rows.Scan(&connection, &statement))
		log[connection] = append(log[connection], statement)
	}
	return log, errors.Join(err, rows.Err())
}

var boundary = regexp.MustCompile(`(?i)^(BEGIN|START TRANSACTION|COMMIT|ROLLBACK)\b`)

// transactions splits a connection's statements.
func (log generalLog) transactions(connection string) (all [][]string) {
	all = [][]string{nil}
	for _, statement := range log[connection] {
		if boundary.MatchString(statement) {
			all = append(all, nil)
		} else {
			all[len(all)-1] = append(all[len(all)-1], statement)
		}
	}
	return all
}

// isLogged allows for a cut, and for the values that the log has put into a prepared statement.
func isLogged(said model.SQL, logged string) bool {
	start := strings.TrimSuffix(string(said), "...")
	return said == preparedStep || strings.HasPrefix(strings.TrimSpace(logged), start) || strings.Contains(start, "?") && sqltext.Shape(said) == sqltext.Shape(logged)
}

const preparedStep = "(prepared statement)"

// ran reports whether a party's steps are, one for one, the start of one of its connection's transactions.
func (log generalLog) ran(d *model.Deadlock, p model.Party) bool {
	steps := slices.DeleteFunc(slices.Clone(d.Steps), func(step model.Step) bool { return step.Connection != p.Name() })
	return slices.ContainsFunc(log.transactions(p.Connection), func(trx []string) bool {
		return len(trx) >= len(steps) && slices.EqualFunc(steps, trx[:len(steps)], func(step model.Step, logged string) bool { return isLogged(step.Statement, logged) })
	})
}

// watched runs the application, and gives look a locktop that has only the README's grants. It returns the server's log.
func (p Packaged) watched(ctx context.Context, on *lab.Server, load Load, look func(*lab.Stage, source.Live) error) (generalLog, error) {
	live, disconnect, err := watcher(ctx, on)
	if err != nil {
		return nil, err
	}
	defer disconnect()
	if err := on.Exec("TRUNCATE mysql.general_log", "SET GLOBAL log_output = 'TABLE', general_log = ON"); err != nil {
		return nil, err
	}
	stage, stop, err := p.Start(on, load)
	if err != nil {
		return nil, err
	}
	if err = errors.Join(look(stage, live), on.Exec("SET GLOBAL general_log = OFF"), stop()); err != nil {
		return nil, fmt.Errorf("%s on %s: %w", p.Name, on.Version, err)
	}
	return readGeneralLog(on)
}

// Sight is what the first reading says of a hung holder.
type Sight struct {
	Holder  model.Session
	Hold    model.Hold
	Outcome lab.Outcome
}

// Hung lets one transaction stop before its commit, and judges the first reading.
func (p Packaged) Hung(ctx context.Context, on *lab.Server) (seen Sight, err error) {
	log, err := p.watched(ctx, on, Load{Hang, 2}, func(stage *lab.Stage, live source.Live) error {
		stage.Until("a client to wait for the hung one", func() bool {
			return stage.Count(currentRowLockWaits) > 0 && stage.Connections("user = 'shop' AND command <> 'Sleep' AND time >= 2") > 0
		})
		snapshot, err := live.Snapshot(ctx)
		if err != nil {
			return err
		}
		g := diagnose.Analyze(snapshot, model.DefaultLimits())
		if len(g.Roots) != 1 {
			return fmt.Errorf("the roots are %+v", g.Roots)
		}
		seen.Holder, seen.Hold = *g.Session(g.Roots[0].ID), g.Locking(g.Roots[0].ID)
		return nil
	})
	if err != nil {
		return seen, err
	}
	all := log.transactions(seen.Holder.ID)
	open := all[len(all)-1]
	at := slices.IndexFunc(open, p.locking.MatchString)
	seen.Outcome = lab.OutcomeOf(seen.Hold, at >= 0 && isLogged(seen.Hold.Statement, open[at]))
	return seen, nil
}

// Busy samples four clients as profile does.
func (p Packaged) Busy(ctx context.Context, on *lab.Server, length time.Duration) (profile Profile, err error) {
	var memory *recording.Memory
	log, err := p.watched(ctx, on, Load{Busy, 4}, func(stage *lab.Stage, live source.Live) error {
		before := stage.Count(rowLockWaits)
		stage.Until("the clients to wait", func() bool { return stage.Count(rowLockWaits) > before+100 })
		memory = record(ctx, live, length, monitor.Options{AlwaysSample: true})
		return nil
	})
	if err != nil {
		return profile, err
	}
	truths := map[string]bool{}
	for _, statements := range log {
		for _, statement := range statements {
			if p.locking.MatchString(statement) {
				truths[sqltext.Shape(statement)] = true
			}
		}
	}
	return profileOf(ctx, memory, func(hold model.Hold) lab.Outcome { return lab.OutcomeOf(hold, truths[sqltext.Shape(hold.Statement)]) })
}

// Deadlocks counts those of a run. Of the Caught, so many had both sides' Steps, and so many of those were Wrong.
type Deadlocks struct {
	Counted              int64
	Caught, Steps, Wrong int
	// Bugs counts those that were caught of each.
	Bugs map[string]int
}

// Deadlocks polls as a recorder does.
func (p Packaged) Deadlocks(ctx context.Context, on *lab.Server, length time.Duration) (count Deadlocks, err error) {
	var marks []model.Mark
	var caught catcher
	log, err := p.watched(ctx, on, Load{Deadlock, 6}, func(_ *lab.Stage, live source.Live) error {
		marks = record(ctx, live, length, monitor.Options{Unattended: true, File: &caught}).Marks()
		return nil
	})
	count.Counted, count.Bugs = model.Grow(marks).Deadlocks.Amount, map[string]int{}
	for _, sighting := range caught {
		d := &sighting.Deadlock
		if sighting.Seen.Equal(marks[0].At) { // the server remembered it from before
			continue
		}
		count.Bugs[diagnose.BugOf(d).Key()]++
		if count.Caught++; d.StepsKnown() != model.Whole {
			continue
		}
		if count.Steps++; slices.ContainsFunc(d.Parties, func(party model.Party) bool { return !log.ran(d, party) }) {
			count.Wrong++
		}
	}
	return count, err
}

// catcher stands for a recorder's file, and keeps only the deadlocks.
type catcher []recording.Sighting

func (c *catcher) Add(e recording.Entry) error {
	if e.Deadlock != nil {
		*c = append(*c, *e.Deadlock)
	}
	return nil
}
