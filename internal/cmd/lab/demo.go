//go:build unix

package main

import (
	"context"
	"errors"
	"os"
	"strings"
	"sync"
	"time"

	"locktop/internal/lab"
	"locktop/internal/monitor"
	"locktop/internal/present"
	"locktop/internal/recording"
	servers "locktop/internal/server"
	"locktop/model"
	"locktop/source"
)

const demoPath = "internal/cli/demo.jsonl.gz"

// recordDemo plays some incidents on a real server, and works through them as a DBA would.
func recordDemo(ctx context.Context) error {
	server, err := lab.Start("8.4", "--max-connections=151")
	if err != nil {
		return err
	}
	defer server.Stop()
	watched, err := servers.Open(ctx, server.Settings())
	if err != nil {
		return err
	}
	defer watched.Close()
	_ = os.Remove(demoPath)
	file, err := recording.Create(demoPath, 1<<20)
	if err != nil {
		return err
	}
	memory := &recording.Memory{}
	m := monitor.New(watched, monitor.Options{Interval: time.Second, Memory: memory, File: file, KillLog: server.Dir + "/kills.log"})
	polling, stop := context.WithCancel(ctx)
	var poller sync.WaitGroup
	poller.Go(func() { m.Run(polling, func(source.Status) {}) })
	for _, act := range []struct {
		incident string
		seconds  time.Duration
	}{{"chain", 14}, {"hot-row", 6}, {"ddl-queue", 8}, {"gap-lock", 5}, {"chronic", 20}, {"deadlock-tables", 8}, {"chronic-mended", 20}} {
		stage := server.NewStage()
		time.Sleep(3 * time.Second)
		lab.Find(act.incident).Play(stage)
		time.Sleep(act.seconds * time.Second)
		if !strings.HasPrefix(act.incident, "chronic") { // no kill mends that
			err = errors.Join(err, workThrough(ctx, m, memory))
		}
		err = errors.Join(err, stage.Close())
	}
	stop()
	poller.Wait()
	return errors.Join(err, file.Close(), os.Chmod(demoPath, 0o644))
}

// workThrough asks for the details and plan of each line of the tree, and kills the root.
func workThrough(ctx context.Context, m *monitor.Monitor, memory *recording.Memory) error {
	marks := memory.Marks()
	snapshot, err := memory.Reading(marks[len(marks)-1].Seq)
	if err != nil {
		return err
	}
	g := model.Analyze(snapshot, model.DefaultLimits())
	for _, item := range present.Tree(g, present.View{}).Items {
		m.Details(ctx, g.Target(item.Sessions[0]))
		m.Explain(ctx, g.Target(item.Sessions[0]))
	}
	if len(g.Roots) == 0 {
		return nil
	}
	if outcome, detail := m.Kill(ctx, g.Target(g.Roots[0].ID), model.KillConnection); outcome != model.Gone {
		return errors.New("the kill failed: " + detail)
	}
	return nil
}
