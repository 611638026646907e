//go:build unix

// Lab installs throwaway servers, stages incidents on them, and makes the
// project's demo, fixtures and picture from them.
package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"

	"locktop/internal/cli"
	"locktop/internal/lab"
	"locktop/internal/lab/apps"
	"locktop/internal/lab/scene"
)

const usage = `Usage: go run ./internal/cmd/lab COMMAND

  install [SERVER...]       install the servers, or some of them
  test [FLAG...]            install the servers and run all tests; with -short, only those that need none
  matrix [FLAG...]          the same, with every case on every server; -run chooses tests
  apps [APP|SERVER...]      run real applications, and score the locking statements that locktop names
  scenes SERVER N [SEED]    let the server judge N random pile-ups
  fixes SERVER N [SEED]     carry out the first fix of N random pile-ups
  audit SERVER [PART...]    let the server judge audit on cases, applications, and N random programs from a SEED
  alters SERVER N [SEED]    let the server judge what holders --sql says of N random ALTERs, and of frameworks' migrations
  open INCIDENT [SERVER]    start a server, stage the incident and open locktop on it
  serve INCIDENT [SERVER]   the same, but print how to connect and wait for Ctrl+C
  demo                      record internal/cli/demo.jsonl.gz again
  demo-log                  make internal/cli/demo.log.gz again
  fixtures                  make the deadlock reports in internal/innodb/testdata again
  statements                save what the applications send in internal/locking/testdata again
  picture                   draw the pictures in docs again
`

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := run(ctx, append(os.Args[1:], ""))
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

// run takes arguments that end with an empty one.
func run(ctx context.Context, args []string) error {
	switch command, rest := args[0], args[min(1, len(args)-1):len(args)-1]; {
	case command == "install":
		return install(rest)
	case (command == "open" || command == "serve") && len(rest) > 0:
		return practise(ctx, rest[0], append(rest, "8.4")[1], command == "open")
	case command == "test":
		return runTests(rest)
	case command == "matrix":
		return errors.Join(os.Setenv(lab.FullMatrix, "1"), runTests(append([]string{"-timeout=2h"}, rest...)))
	case command == "apps":
		return scoreApps(ctx, rest)
	case command == "scenes" && len(rest) >= 2:
		return judgeScenes(ctx, rest, (*scene.Court).RootsAndRules)
	case command == "fixes" && len(rest) >= 2:
		return judgeScenes(ctx, rest, (*scene.Court).Fixes)
	case command == "audit" && len(rest) >= 1:
		return judgeAudit(ctx, rest)
	case command == "alters" && len(rest) >= 2:
		return judgeAlters(ctx, rest)
	case command == "demo":
		return recordDemo(ctx)
	case command == "demo-log":
		return recordDemoLog()
	case command == "fixtures":
		return makeFixtures()
	case command == "statements":
		return saveStatements()
	case command == "picture":
		return drawPictures()
	}
	var help strings.Builder
	fmt.Fprintf(&help, "%s\nServers: %s (the default is 8.4)\n\nIncidents:", usage, strings.Join(lab.Versions, ", "))
	for _, incident := range lab.All() {
		fmt.Fprintf(&help, "\n  %-21s %s", incident.Name, incident.About)
	}
	help.WriteString("\n\nCases, each of which the tests also run with locktop's advice followed:")
	for _, c := range lab.Cases {
		if lab.Find(c.Name) == nil {
			fmt.Fprintf(&help, "\n  %-28s %s", c.Name, strings.Join(c.On, ", "))
		}
	}
	help.WriteString("\n\nApplications, which open and serve take too. As in django-hung, one checkout never commits:")
	for _, app := range apps.All {
		fmt.Fprintf(&help, "\n  %-21s %s", app.Name, app.About)
	}
	help.WriteString("\n\nApplications from their makers' packages. open and serve take one with a mode, as in mediawiki-hang:")
	for _, app := range apps.Packages {
		fmt.Fprintf(&help, "\n  %-21s %s %s", app.Name, app.About, app.Modes)
	}
	return errors.New(help.String())
}

func install(versions []string) error {
	if len(versions) == 0 {
		versions = lab.Versions
	}
	var failures []error
	for _, version := range versions {
		if !lab.Installed(version) {
			fmt.Printf("installing server %s in %s (about half a minute, once)\n", version, lab.Home())
			failures = append(failures, lab.Install(version))
		}
	}
	return errors.Join(failures...)
}

func practise(ctx context.Context, name, version string, open bool) error {
	incident := cmp.Or(lab.Find(name), lab.FindCase(name))
	appName, hung := strings.CutSuffix(name, "-hung")
	startApp, about := servePackaged(name)
	if app, isShop := apps.Find(appName); isShop {
		startApp, about = func(server *lab.Server) (func() error, error) { return stageApp(app, server, hung) }, app.About
	}
	if startApp != nil {
		incident = &lab.Incident{About: about}
	}
	switch {
	case incident == nil:
		return fmt.Errorf("there is no incident %q; run the command with no arguments for the list", name)
	case slices.Contains(incident.Without, version):
		return fmt.Errorf("%s cannot have that incident; choose another server", version)
	case !lab.Installed(version):
		if err := install([]string{version}); err != nil {
			return err
		}
	}
	fmt.Println("starting", version, "and staging:", incident.About)
	server, err := lab.Start(version, incident.Options()...)
	if err != nil {
		return err
	}
	defer server.Stop()
	if startApp != nil {
		stop, err := startApp(server)
		if err != nil {
			return err
		}
		defer stop() //nolint:errcheck // the server goes with it
	} else {
		stage := server.NewStage()
		if incident.Play(stage); stage.Err != nil {
			return stage.Err
		}
	}
	args := server.Flags()
	if !open {
		fmt.Println("ready: locktop", strings.Join(args, " "))
		<-ctx.Done()
	} else if cli.Run(ctx, args, os.Stdin, os.Stdout, os.Stderr) != 0 {
		return errors.New("locktop failed")
	}
	return nil
}
