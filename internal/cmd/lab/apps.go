//go:build unix

package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/apps"
)

// scoreApps runs the named applications on the named servers, or else all on all, and prints a Markdown table.
func scoreApps(ctx context.Context, names []string) error {
	versions, chosen, err := chooseApps(names)
	if err != nil {
		return err
	}
	for _, app := range chosen {
		err = errors.Join(err, app.Install())
	}
	if err = errors.Join(err, install(versions)); err != nil {
		return err
	}
	fmt.Println("| Application | Server | Hung | Busy: right | right guess | not known | wrong guess | wrong | Waiting seen |")
	fmt.Println("|---|---|---|---|---|---|---|---|---|")
	for _, version := range versions {
		server, failure := lab.Start(version)
		if failure != nil {
			return failure
		}
		for _, app := range chosen {
			err = errors.Join(err, scoreApp(ctx, app, server))
		}
		server.Stop()
	}
	return err
}

func chooseApps(names []string) (versions []string, chosen []apps.App, err error) {
	for _, name := range names {
		app, isApp := apps.Find(name)
		switch {
		case isApp:
			chosen = append(chosen, app)
		case slices.Contains(lab.Versions, name):
			versions = append(versions, name)
		default:
			return nil, nil, fmt.Errorf("there is no application or server %q; run the command with no arguments for the lists", name)
		}
	}
	if versions == nil {
		versions = lab.Versions
	}
	if chosen == nil {
		chosen = apps.All
	}
	return versions, chosen, nil
}

func scoreApp(ctx context.Context, app apps.App, server *lab.Server) error {
	hold, hung, err := app.Hung(ctx, server)
	if err != nil {
		return err
	}
	busy, err := app.Busy(ctx, server, 10*time.Second)
	if err != nil {
		return err
	}
	cells := []string{app.Name, server.Version, hung.String()}
	if hold.Doubt != "" {
		cells[2] += " (" + hold.Doubt + ")"
	}
	for _, outcome := range lab.Outcomes {
		cells = append(cells, fmt.Sprintf("%.0f%%", 100*busy.Shares[outcome]))
	}
	fmt.Printf("| %s | %.0f of %.0f s |\n", strings.Join(cells, " | "), busy.Seen, busy.Truth.Waited)
	if hung == lab.Wrong {
		busy.Wrong = append(busy.Wrong, hold.Statement)
	}
	if len(busy.Wrong) > 0 {
		return fmt.Errorf("%s on %s: wrongly named as certain: %.200s", app.Name, server.Version, busy.Wrong[0])
	}
	return nil
}

// stageApp runs an application until stop is called: busy, or with a checkout that has hung.
func stageApp(app apps.App, server *lab.Server, hung bool) (stop func() error, err error) {
	hold := 150 * time.Millisecond
	if hung {
		hold = time.Hour
	}
	if err := app.Install(); err != nil {
		return nil, err
	}
	running, err := app.Start(server, 6, hold)
	if err != nil {
		return nil, err
	}
	return running.Stop, nil
}

func saveStatements() error {
	server, err := lab.Start("8.4")
	if err != nil {
		return err
	}
	defer server.Stop()
	var logs []apps.Log
	for _, app := range apps.All {
		if err := app.Install(); err != nil {
			return err
		}
		log, err := app.Sent(server)
		if err != nil {
			return err
		}
		logs = append(logs, log)
	}
	text, err := json.MarshalIndent(logs, "", " ")
	if err != nil {
		return err
	}
	return os.WriteFile("internal/locking/testdata/applications.json", append(text, '\n'), 0o644)
}
