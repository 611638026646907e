//go:build linux

// Bench measures locktop on real servers, beside the sys view and innotop, and
// prints Markdown tables. Its arguments choose servers, and parts: stalls, blame, apps,
// sysbench, cost, crowd, client, fleet, folder, log, audit or model. With none it runs them all.
package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"locktop/internal/lab"
	"locktop/internal/lab/apps"
	"locktop/internal/lab/terminal"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

var allParts = []string{"stalls", "blame", "apps", "sysbench", "cost", "update-cost", "crowd", "client", "fleet", "folder", "log", "audit", "model"}

func run(args []string) error {
	var parts, versions []string
	for _, arg := range args {
		switch {
		case slices.Contains(lab.Versions, arg):
			versions = append(versions, arg)
		case slices.Contains(allParts, arg):
			parts = append(parts, arg)
		default:
			return fmt.Errorf("%q is none of the servers %v, and none of the parts %v", arg, lab.Versions, allParts)
		}
	}
	if parts == nil {
		parts = allParts
	}
	if versions == nil {
		versions = lab.Versions
	}
	// Without its driver, innotop starts and shows nothing, which would count against it.
	if slices.Contains(parts, "client") || slices.Contains(parts, "stalls") && slices.Contains(versions, "5.7") {
		if err := lab.InstallPackages("mariadb-client", "libdbd-mariadb-perl", "libterm-readkey-perl"); err != nil {
			return err
		}
	}
	dir, err := os.MkdirTemp("", "locktop-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, err := terminal.Build(dir)
	for _, part := range parts {
		if err == nil {
			err = measure(part, versions, program, dir)
		}
	}
	return err
}

func measure(part string, versions []string, program, dir string) (err error) {
	switch part {
	case "blame":
		return measureBlame(program, versions)
	case "apps":
		fmt.Println()
		return apps.PrintScores(context.Background(), os.Stdout, versions, apps.All)
	case "sysbench":
		return measureSysbench(program, versions)
	case "cost":
		return measureCost(program, "oltp_read_write", versions)
	case "update-cost":
		return measureCost(program, "oltp_update_index", versions)
	case "crowd":
		return measureCrowd(program, versions)
	case "client":
		return errors.Join(measureClients(program, "5.7"), measureClients(program, "8.4"))
	case "fleet":
		return measureFleet(program, dir)
	case "folder":
		return measureFolder(program, dir)
	case "log":
		return measureLog(program, dir)
	case "audit":
		return measureAudit(program, dir)
	case "model":
		return goBenchmarks()
	}
	for _, version := range versions {
		err = errors.Join(err, measureServer(version))
	}
	return err
}

func goBenchmarks() error {
	for _, args := range []string{"-bench=KeyToFrame|Day|Fixes|ProcessList ./source/mysql ./tui ./internal/recording ./internal/report", "-bench=Hour -benchtime=1x ./tui"} {
		cmd := exec.Command("go", append([]string{"test", "-run=^$"}, strings.Fields(args)...)...)
		if cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr; cmd.Run() != nil {
			return fmt.Errorf("go test %s failed", args)
		}
	}
	return nil
}

func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func table(cells ...string) {
	fmt.Println()
	row(cells...)
	fmt.Println("|" + strings.Repeat("---|", len(cells)))
}
