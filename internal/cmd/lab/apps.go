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
	var versions []string
	var shops []apps.App
	var packaged []apps.Packaged
	for _, name := range names {
		if app, is := apps.Find(name); is {
			shops = append(shops, app)
		} else if app, is := apps.FindPackaged(name); is {
			packaged = append(packaged, app)
		} else if versions = append(versions, name); !slices.Contains(lab.Versions, name) {
			return fmt.Errorf("there is no application or server %q; run the command with no arguments for the lists", name)
		}
	}
	if versions == nil {
		versions = lab.Versions
	}
	if shops == nil && packaged == nil {
		shops, packaged = apps.All, apps.Packages
	}
	if err := install(versions); err != nil {
		return err
	}
	return errors.Join(apps.PrintScores(ctx, os.Stdout, versions, shops), apps.PrintPackagedScores(ctx, os.Stdout, versions, packaged))
}

// servePackaged runs an application, named as in mediawiki-hang, until stop is called.
func servePackaged(name string) (stage func(*lab.Server) (stop func() error, err error), about string) {
	name, mode, _ := strings.Cut(name, "-")
	app, is := apps.FindPackaged(name)
	if !is || !slices.Contains(app.Modes, apps.Mode(mode)) {
		return nil, ""
	}
	return func(server *lab.Server) (func() error, error) {
		_, stop, err := app.Start(server, apps.Load{Mode: apps.Mode(mode), Clients: 6})
		return stop, err
	}, app.About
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
