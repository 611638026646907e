//go:build unix

package main

import (
	"context"
	"errors"
	"os"
	"sync"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/apps"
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
	django, _ := apps.Find("django")
	if err := django.Install(); err != nil {
		return err
	}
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
	incident := func(name string, length time.Duration) {
		stage := server.NewStage()
		time.Sleep(3 * time.Second)
		lab.Find(name).Play(stage)
		time.Sleep(length)
		err = errors.Join(err, workThrough(ctx, m, memory), stage.Close())
	}
	application := func(app apps.App, hold time.Duration) {
		time.Sleep(3 * time.Second)
		running, failure := app.Start(server, 6, hold)
		if err = errors.Join(err, failure); failure == nil {
			time.Sleep(20 * time.Second)
			err = errors.Join(err, running.Stop())
		}
	}
	const payment = 150 * time.Millisecond
	incident("chain", 14*time.Second)
	incident("hot-row", 6*time.Second)
	incident("ddl-queue", 8*time.Second)
	incident("gap-lock", 5*time.Second)
	application(django, payment)
	incident("deadlock-tables", 8*time.Second)
	application(apps.PausingAfter(payment), 0)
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
	g := diagnose.Analyze(snapshot, model.DefaultLimits())
	for _, item := range present.Tree(g, present.View{}).Items {
		m.Details(ctx, g.Target(item.Sessions[0]))
		m.Explain(ctx, g.Target(item.Sessions[0]))
	}
	if len(g.Roots) == 0 {
		return nil
	}
	if kill := m.KillSome(ctx, []model.Target{g.Target(g.Roots[0].ID)}, model.KillConnection)[0]; kill.Outcome != model.Gone {
		return errors.New("the kill failed: " + present.Say(kill.Detail))
	}
	return nil
}
