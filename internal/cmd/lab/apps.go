//go:build unix

package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"slices"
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
	if err = install(versions); err != nil {
		return err
	}
	return apps.PrintScores(ctx, os.Stdout, versions, chosen)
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
	for _, app := range apps.Libraries() {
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
