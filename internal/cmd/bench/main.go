//go:build linux

// Bench measures locktop on real servers, beside the sys view and innotop, and
// prints Markdown tables. Its arguments choose parts: a server's name, blame,
// sampling, client, fleet, folder, log or model. With none it runs them all.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"os/exec"
	"slices"
	"strings"

	"locktop/internal/lab"
	"locktop/internal/lab/terminal"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		log.Fatal(err)
	}
}

func run(parts []string) error {
	if len(parts) == 0 {
		parts = append(slices.Clone(lab.Versions), "blame", "sampling", "client", "fleet", "folder", "log", "model")
	}
	dir, err := os.MkdirTemp("", "locktop-bench")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	program, err := terminal.Build(dir)
	for _, part := range parts {
		switch {
		case err != nil:
		case part == "client":
			err = errors.Join(measureClients(program, "5.7"), measureClients(program, "8.4"))
		case part == "blame":
			err = measureBlame(program)
		case part == "sampling":
			err = measureSampling(program)
		case part == "fleet":
			err = measureFleet(program)
		case part == "folder":
			err = measureFolder(program, dir)
		case part == "log":
			err = measureLog(program, dir)
		case part == "model":
			err = goBenchmarks()
		default:
			err = measureServer(part)
		}
	}
	return err
}

func goBenchmarks() error {
	for _, args := range []string{"-bench=KeyToFrame|Day|Fixes ./tui ./internal/recording ./internal/report", "-bench=Hour -benchtime=1x ./tui"} {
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
