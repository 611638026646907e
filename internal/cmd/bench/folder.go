//go:build linux

package main

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"runtime"
	"time"

	"locktop/internal/lab/sample"
	"locktop/internal/lab/terminal"
	"locktop/internal/recording"
	"locktop/internal/study"
	"locktop/model"
)

// measureFolder records a week of made-up readings, one a second with two pile-ups a day, and then nine more weeks at one in ten.
func measureFolder(program, dir string) (err error) {
	const day, week = 86_400, 7 * 86_400
	store := &recording.Store{Dir: dir + "/recordings", Keep: 100 * 24 * time.Hour, MaxSize: 1 << 40}
	if err = store.Open(); err != nil {
		return err
	}
	defer store.Close()
	folder := store.Folder("")
	var earlier []recording.Segment
	folder.Finished = func(s recording.Segment) {
		_ = study.Index(context.Background(), append(earlier, s), model.DefaultLimits()) // a reader would make it
		earlier = []recording.Segment{s}
	}
	table("Weeks in the folder", "incidents, s", "replay --at, s", "Its peak memory, MB", "Heap gained by recording, MB")
	second := 0
	heap := 0.0
	for _, part := range []struct{ weeks, step int }{{1, 1}, {10, 10}} {
		heap -= heapMB() // what a terminal has left behind is not the recorder's
		for ; second < part.weeks*week && err == nil; second += part.step {
			waiters := 0
			if second%(day/2) < 120 {
				waiters = 50
			}
			s := sample.Reading(second, waiters)
			err = folder.Add(recording.Entry{Mark: new(s.Mark()), Reading: s})
		}
		heap += heapMB()
		start := time.Now()
		err = errors.Join(err, exec.Command(program, "--no-defaults", "incidents", store.Dir).Run())
		listed, start := time.Since(start), time.Now()
		at := sample.Start.Add(3*24*time.Hour + time.Minute).Format(time.RFC3339)
		screen, failure := terminal.Start(exec.Command(program, "--no-defaults", "replay", store.Dir, "--at", at), 160, 45)
		if err = errors.Join(err, failure); err != nil {
			return err
		}
		err = screen.Await(toolLimit, terminal.Shows("50 blocked"))
		opened := time.Since(start)
		_, peak := usage(screen.Cmd.Process.Pid)
		screen.Close()
		row(fmt.Sprint(part.weeks), fmt.Sprintf("%.2f", listed.Seconds()), fmt.Sprintf("%.2f", opened.Seconds()), fmt.Sprintf("%.0f", peak), fmt.Sprintf("%.1f", heap))
	}
	return errors.Join(err, folder.Close())
}

func heapMB() float64 {
	var memory runtime.MemStats
	runtime.GC()
	runtime.GC() // which empties the pools
	runtime.ReadMemStats(&memory)
	return float64(memory.HeapAlloc) / 1e6
}
