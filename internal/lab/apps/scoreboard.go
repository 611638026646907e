package apps

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"locktop/internal/lab"
	"locktop/internal/present"
)

// PrintScores runs each application on each server, and prints a Markdown table. A certain answer that is wrong is an error.
func PrintScores(ctx context.Context, out io.Writer, versions []string, chosen []App) (err error) {
	for _, app := range chosen {
		if err := app.Install(); err != nil {
			return err
		}
	}
	fmt.Fprintln(out, "| Application | Server | Hung | Busy: right | right guess | not known | wrong guess | wrong | Right line | Held, ms | Truly | Waiting seen |")
	fmt.Fprintln(out, "|"+strings.Repeat("---|", 12))
	for _, version := range versions {
		server, failure := lab.Start(version)
		if failure != nil {
			return failure
		}
		for _, app := range chosen {
			err = errors.Join(err, app.printScore(ctx, out, server))
		}
		server.Stop()
	}
	return err
}

func (a App) printScore(ctx context.Context, out io.Writer, server *lab.Server) error {
	hold, hung, err := a.Hung(ctx, server)
	if err != nil {
		return err
	}
	busy, err := a.Busy(ctx, server, 10*time.Second)
	if err != nil {
		return err
	}
	cells := []string{a.Name, server.Version, hung.String()}
	if string(present.DoubtOf(hold)) != "" {
		cells[2] += " (" + string(present.DoubtOf(hold)) + ")"
	}
	for _, outcome := range lab.Outcomes {
		cells = append(cells, fmt.Sprintf("%.0f%%", 100*busy.Shares[outcome]))
	}
	leading, _ := present.LeadingBlocker(busy.Blame)
	held := fmt.Sprintf("%.0f", 1000*leading.Typical.Figure())
	if leading.Typical.Wide() {
		held += "+"
	}
	fmt.Fprintf(out, "| %s | %.0f%% | %s | %.0f | %.0f of %.0f s |\n", strings.Join(cells, " | "),
		100*busy.Line, held, 1000*busy.Truth.Held, busy.Blame.Waited, busy.Truth.Waited)
	if hung == lab.Wrong {
		busy.Wrong = append(busy.Wrong, hold.Statement)
	}
	if len(busy.Wrong) > 0 {
		return fmt.Errorf("%s on %s: wrongly named as certain: %.200s", a.Name, server.Version, busy.Wrong[0])
	}
	return nil
}
