//go:build unix

package main

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"time"

	"locktop/internal/lab"
	"locktop/internal/lab/foresight"
)

// judgeAudit takes a server, and then any of: cases, applications, an application's name, a number of random programs and their first seed.
func judgeAudit(ctx context.Context, args []string) error {
	if err := install(args[:1]); err != nil {
		return err
	}
	server, err := lab.Start(args[0], foresight.Options...)
	if err != nil {
		return err
	}
	defer server.Stop()
	parts := args[1:]
	if len(parts) == 0 {
		parts = []string{"cases", "applications", "100"}
	}
	var numbers []uint64
	for _, part := range parts {
		if n, err := strconv.ParseUint(part, 10, 32); err == nil {
			numbers = append(numbers, n)
		}
	}
	return errors.Join(judgeCases(ctx, server, parts), judgeApplications(ctx, server, parts), judgePrograms(ctx, server, append(numbers, 0, 0)))
}

func judgeCases(ctx context.Context, server *lab.Server, parts []string) error {
	if !slices.Contains(parts, "cases") {
		return nil
	}
	var score foresight.Score
	for _, c := range foresight.Cases(server.Version) {
		verdicts, err := foresight.JudgeCase(ctx, server, c)
		if err != nil {
			return fmt.Errorf("%s: %w", c.Name, err)
		}
		for _, v := range verdicts {
			score.Add(os.Stdout, v)
		}
	}
	fmt.Println("Cases:", score)
	return nil
}

func judgeApplications(ctx context.Context, server *lab.Server, parts []string) error {
	var score foresight.Score
	for _, app := range foresight.Applications() {
		if !slices.Contains(parts, "applications") && !slices.Contains(parts, app.Name) {
			continue
		}
		length := 3 * time.Second
		if app.Name == "mediawiki-deadlock" { // whose edits are slow
			length = 20 * time.Second
		}
		v, err := app.Judge(ctx, server, length)
		if err != nil {
			return fmt.Errorf("%s: %w", app.Name, err)
		}
		score.Add(os.Stdout, v)
		for _, risk := range v.Risks {
			fmt.Printf("  %s: %s\n", app.Name, risk.Summary)
		}
	}
	if score != (foresight.Score{}) {
		fmt.Println("Applications:", score)
	}
	return nil
}

func judgePrograms(ctx context.Context, server *lab.Server, numbers []uint64) error {
	var score foresight.Score
	count, first := numbers[0], numbers[1]
	for seed := first; seed < first+count && ctx.Err() == nil; seed++ {
		v, err := foresight.JudgeProgram(ctx, server, foresight.NewProgram(seed), 500*time.Millisecond)
		if err != nil {
			return err
		}
		if v.Missed == nil && len(v.False) == 0 {
			v.Name = fmt.Sprint("program ", seed)
		}
		score.Add(os.Stdout, v)
	}
	if count > 0 {
		fmt.Println("Programs:", score)
	}
	return nil
}

// recordDemoLog saves the slow log of a small test run.
func recordDemoLog() error {
	server, err := lab.Start("8.4", foresight.Options...)
	if err != nil {
		return err
	}
	defer server.Stop()
	stage := server.NewStage()
	path, err := foresight.Log(server, func(func() error) error {
		foresight.ShopTests(stage, 250*time.Millisecond)
		return stage.Err
	})
	log, unread := os.ReadFile(path)
	if err = errors.Join(err, unread, stage.Close()); err != nil {
		return err
	}
	var packed bytes.Buffer
	packer := gzip.NewWriter(&packed)
	_, entries, _ := bytes.Cut(log, []byte("Argument\n")) // the banner has the server's own paths
	_, err = packer.Write(entries)
	return errors.Join(err, packer.Close(), os.WriteFile("internal/cli/demo.log.gz", packed.Bytes(), 0o644))
}
