//go:build linux

package main

import (
	"errors"
	"fmt"
	"time"

	"locktop/internal/lab"
)

// eachServer measures on a server of each version, which has room for many connections and is otherwise as it comes.
func eachServer(versions []string, measure func(*lab.Stage) error) error {
	for _, version := range versions {
		server, err := lab.Start(version, "--max-connections=3000")
		if err != nil {
			return err
		}
		stage := server.NewStage()
		if _, err := server.Watcher(); stage.Err == nil {
			stage.Err = err
		}
		err = errors.Join(measure(stage), stage.Err)
		server.Stop()
		if err != nil {
			return fmt.Errorf("%s: %w", version, err)
		}
	}
	return nil
}

// measureSysbench finds how much of the waiting is charged to nobody, where locks are held for a millisecond.
func measureSysbench(program string, versions []string) error {
	table("Server", "Workload", "Uncharged, %", "Leading hold, ms", "Samples")
	return eachServer(versions, func(stage *lab.Stage) error {
		for _, workload := range []string{"oltp_update_index", "oltp_read_write"} {
			stage.Do("DROP TABLE IF EXISTS shop.sbtest1")
			stop := stage.Sysbench(workload)
			p, err := runProfile(program, stage.Server)
			stop()
			if err != nil {
				return err
			}
			var uncharged, hold float64
			for i, b := range p.Blockers {
				if b.Uncharged {
					uncharged = b.Share
				}
				if i == 0 {
					hold = b.Typical
				}
			}
			row(stage.Version, workload, percent(uncharged), fmt.Sprintf("%.1f", hold*1000), fmt.Sprint(p.Samples))
		}
		return nil
	})
}

// measureCost runs sysbench beside idle connections, with and without a profile in turns. Each turn with one is compared with its neighbours.
func measureCost(program string, versions []string) error {
	const rounds, seconds = 7, 10
	table("Server", "Statements a second, alone", "Change while sampled, %", "Samples a second")
	return eachServer(versions, func(stage *lab.Stage) (err error) {
		stage.Pooled(1000)
		defer stage.Sysbench("oltp_read_write")()
		throughput := func(work func()) float64 {
			const executed = "SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'"
			before, began := stage.Count(executed), time.Now()
			work()
			return float64(stage.Count(executed)-before) / time.Since(began).Seconds()
		}
		rest := func() { time.Sleep(seconds * time.Second / 2) }
		rest()
		alone := []float64{throughput(rest)}
		var changes, rates []float64
		for round := range rounds {
			sampled := throughput(func() {
				p, failure := runProfile(program, stage.Server)
				rates, err = append(rates, float64(p.Samples)/p.Seconds), errors.Join(err, failure)
			})
			alone = append(alone, throughput(rest))
			changes = append(changes, 2*sampled/(alone[round]+alone[round+1])-1)
		}
		row(stage.Version, fmt.Sprintf("%.0f", median(alone)), fmt.Sprintf("%+.1f", 100*median(changes)), fmt.Sprintf("%.1f", median(rates)))
		return err
	})
}

// measureCrowd finds how often a large server is sampled.
func measureCrowd(program string, versions []string) error {
	table("2,000 connections and 10,000 tables", "Samples a second")
	return eachServer(versions, func(stage *lab.Stage) error {
		stage.ManyTables(10_000)
		stage.Pooled(2000)
		stage.Chronic()
		p, err := runProfile(program, stage.Server)
		row(stage.Version, fmt.Sprintf("%.1f", float64(p.Samples)/p.Seconds))
		return err
	})
}
