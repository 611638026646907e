//go:build linux

package main

import (
	"errors"
	"fmt"
	"math"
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
			_, stop := stage.Sysbench(workload)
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
//
// The machine's speed drifts by more than the cost. sysbench's own processor time goes with
// the statements that it sends, and its share of the time does not drift with that speed.
func measureCost(program, workload string, versions []string) error {
	const rounds, rest = 9, 5 * time.Second
	table("Server, "+workload, "Statements a second, alone", "Change in statements, %", "Change in sysbench's share of the time, %", "Samples a second")
	return eachServer(versions, func(stage *lab.Stage) (err error) {
		stage.Pooled(1000)
		pid, stop := stage.Sysbench(workload)
		defer stop()
		var statements, shares, samples []float64
		turn := func(work func()) {
			const executed = "SHOW GLOBAL STATUS LIKE 'Com_stmt_execute'"
			before, began := stage.Count(executed), time.Now()
			cpuBefore, _ := usage(pid)
			work()
			cpuAfter, _ := usage(pid)
			seconds := time.Since(began).Seconds()
			statements = append(statements, float64(stage.Count(executed)-before)/seconds)
			shares = append(shares, (cpuAfter-cpuBefore).Seconds()/seconds)
		}
		time.Sleep(rest)
		turn(func() { time.Sleep(rest) })
		for range rounds {
			turn(func() {
				p, failure := runProfile(program, stage.Server)
				samples, err = append(samples, float64(p.Samples)/p.Seconds), errors.Join(err, failure)
			})
			turn(func() { time.Sleep(rest) })
		}
		row(stage.Version, fmt.Sprintf("%.0f", statements[0]), changeInOddTurns(statements), changeInOddTurns(shares), fmt.Sprintf("%.1f", median(samples)))
		return err
	})
}

// changeInOddTurns is the mean change against the turns on either side, in percent, with its standard error.
func changeInOddTurns(turns []float64) string {
	var n, sum, squares float64
	for i := 1; i+1 < len(turns); i += 2 {
		change := 100 * (2*turns[i]/(turns[i-1]+turns[i+1]) - 1)
		n, sum, squares = n+1, sum+change, squares+change*change
	}
	mean := sum / n
	return fmt.Sprintf("%+.1f ± %.1f", mean, math.Sqrt((squares/n-mean*mean)/(n-1)))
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
