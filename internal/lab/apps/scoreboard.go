package apps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"locktop/internal/lab"
	"locktop/internal/present"
	"locktop/model"
)

const profileLength, recordLength = 10 * time.Second, 20 * time.Second

// printTable prints a Markdown table, with a row for each application on each server.
func printTable[A any](out io.Writer, heading []string, versions []string, chosen []A, score func(A, *lab.Server) ([]string, error)) (err error) {
	if len(chosen) == 0 {
		return nil
	}
	fmt.Fprintf(out, "\n| Application | Server | %s |\n|%s\n", strings.Join(heading, " | "), strings.Repeat("---|", len(heading)+2))
	for _, version := range versions {
		server, failure := lab.Start(version)
		if failure != nil {
			return failure
		}
		for _, app := range chosen {
			cells, failure := score(app, server)
			if err = errors.Join(err, failure); cells != nil {
				fmt.Fprintf(out, "| %s |\n", strings.Join(cells, " | "))
			}
		}
		server.Stop()
	}
	return err
}

var sharedHeading = []string{"Hung", "Hung, with the long history", "Busy: right", "right guess", "not known", "wrong guess", "wrong"}

// scorecard is one row. A certain answer that is wrong is an error.
type scorecard struct {
	cells []string
	wrong []model.SQL
}

// addHung judges a first sight on a default server, and then with the long history on, where the server can have that without a restart.
func (c *scorecard) addHung(server *lab.Server, look func() (model.Hold, lab.Outcome, error)) error {
	for _, long := range []bool{false, true} {
		if long && server.Version == lab.MariaDB {
			c.cells = append(c.cells, "")
			break
		}
		if err := server.KeepLongHistory(long); err != nil {
			return err
		}
		hold, outcome, err := look()
		if err != nil {
			return err
		}
		cell := outcome.String()
		if doubt := present.DoubtOf(hold); doubt != "" {
			cell += " (" + string(doubt) + ")"
		}
		if c.cells = append(c.cells, cell); outcome == lab.Wrong {
			c.wrong = append(c.wrong, hold.Statement)
		}
	}
	return server.KeepLongHistory(false)
}

func (c *scorecard) addShares(busy Profile) {
	for _, outcome := range lab.Outcomes {
		c.cells = append(c.cells, fmt.Sprintf("%.0f%%", 100*busy.Shares[outcome]))
	}
	c.wrong = append(c.wrong, busy.Wrong...)
}

func (c *scorecard) row() ([]string, error) {
	if len(c.wrong) > 0 {
		return c.cells, fmt.Errorf("%s on %s: wrongly named as certain: %.200s", c.cells[0], c.cells[1], c.wrong[0])
	}
	return c.cells, nil
}

// PrintScores runs each shop on each server.
func PrintScores(ctx context.Context, out io.Writer, versions []string, chosen []App) error {
	heading := append(slices.Clone(sharedHeading), "Right line", "Held, ms", "Truly", "Waiting seen")
	return printTable(out, heading, versions, chosen, func(a App, server *lab.Server) ([]string, error) {
		card := scorecard{cells: []string{a.Name, server.Version}}
		if err := a.Install(); err != nil {
			return nil, err
		}
		if err := card.addHung(server, func() (model.Hold, lab.Outcome, error) { return a.Hung(ctx, server) }); err != nil {
			return nil, err
		}
		busy, err := a.Busy(ctx, server, profileLength)
		if err != nil {
			return nil, err
		}
		leading, _ := present.LeadingBlocker(busy.Blame)
		held := fmt.Sprintf("%.0f", 1000*leading.Typical.Figure())
		if leading.Typical.Wide() {
			held += "+"
		}
		card.addShares(busy)
		card.cells = append(card.cells, fmt.Sprintf("%.0f%%", 100*busy.Line), held, fmt.Sprintf("%.0f", 1000*busy.Truth.Held),
			fmt.Sprintf("%.0f of %.0f s", busy.Blame.Waited, busy.Truth.Waited))
		return card.row()
	})
}

// PrintPackagedScores runs each packaged application on each server.
func PrintPackagedScores(ctx context.Context, out io.Writer, versions []string, chosen []Packaged) error {
	heading := append(slices.Clone(sharedHeading), "Deadlocks", "caught", "with both sides' steps", "bugs")
	return printTable(out, heading, versions, chosen, func(p Packaged, server *lab.Server) ([]string, error) {
		card := scorecard{cells: []string{p.Name, server.Version}}
		err := card.addHung(server, func() (model.Hold, lab.Outcome, error) {
			seen, err := p.Hung(ctx, server)
			return seen.Hold, seen.Outcome, err
		})
		if err == nil {
			err = p.scoreBusy(ctx, server, &card)
		}
		if err == nil {
			err = p.scoreDeadlocks(ctx, server, &card)
		}
		if err != nil {
			return nil, err
		}
		return card.row()
	})
}

func (p Packaged) scoreBusy(ctx context.Context, server *lab.Server, card *scorecard) error {
	if !slices.Contains(p.Modes, Busy) {
		card.cells = append(card.cells, make([]string, len(lab.Outcomes))...)
		return nil
	}
	busy, err := p.Busy(ctx, server, profileLength)
	card.addShares(busy)
	return err
}

func (p Packaged) scoreDeadlocks(ctx context.Context, server *lab.Server, card *scorecard) error {
	if !slices.Contains(p.Modes, Deadlock) {
		card.cells = append(card.cells, "", "", "", "")
		return nil
	}
	if err := server.KeepLongHistory(true); err != nil {
		return err
	}
	count, err := p.Deadlocks(ctx, server, recordLength)
	card.cells = append(card.cells, fmt.Sprint(count.Counted), fmt.Sprint(count.Caught), fmt.Sprint(count.Steps), fmt.Sprint(len(count.Bugs)))
	if count.Wrong > 0 {
		card.wrong = append(card.wrong, model.SQL(fmt.Sprint("the steps of ", count.Wrong, " deadlocks")))
	}
	return errors.Join(err, server.KeepLongHistory(false))
}
