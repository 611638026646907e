//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"sync/atomic"
	"time"

	"locktop/internal/lab"
)

// measureBlame compares ten seconds of profile with what the clients timed for themselves.
func measureBlame(program string) error {
	table("Blame on", "Culprit", "Clients' truth, %", "locktop, %", "Uncharged, %", "Decoys, %", "Samples")
	for _, version := range lab.Versions {
		server, err := lab.Start(version)
		if err != nil {
			return err
		}
		stage := server.NewStage()
		err = errors.Join(compareShares(program, stage), stage.Close())
		if server.Stop(); err != nil {
			return err
		}
	}
	return nil
}

func compareShares(program string, stage *lab.Stage) error {
	losses := stage.Chronic()
	time.Sleep(time.Second)
	losses.BehindCheckout.Store(0)
	losses.BehindAnnotate.Store(0)
	out, err := exec.Command(program, append(stage.Flags(), "profile", "--json")...).Output()
	lost := map[string]float64{"app": float64(losses.BehindCheckout.Load()), "batch": float64(losses.BehindAnnotate.Load())}
	var profile struct {
		Samples  int
		Blockers []struct {
			User  string
			Share float64
		}
	}
	if err = errors.Join(err, json.Unmarshal(out, &profile)); err != nil {
		return err
	}
	shares := map[string]float64{}
	for _, b := range profile.Blockers {
		shares[b.User] += b.Share
	}
	percent := func(share float64) string { return fmt.Sprintf("%.0f", share*100) }
	for _, user := range []string{"app", "batch"} {
		row(stage.Version, user, percent(lost[user]/(lost["app"]+lost["batch"])), percent(shares[user]), percent(shares[""]), percent(shares["report"]), fmt.Sprint(profile.Samples))
	}
	return nil
}

// measureSampling runs workloads with and without a profile, in turns.
func measureSampling(program string) error {
	const rounds, seconds = 5, 3
	server, err := lab.Start("8.4")
	if err != nil {
		return err
	}
	defer server.Stop()
	table("Workload", "Statements a second, alone", "While sampled", "Change")
	for name, start := range map[string]func(*lab.Stage) *atomic.Int64{
		"chronic":                      func(st *lab.Stage) *atomic.Int64 { return &st.Chronic().Statements },
		"chronic, beside a tight loop": func(st *lab.Stage) *atomic.Int64 { st.Chronic(); return st.TightLoop() },
	} {
		stage := server.NewStage()
		done := start(stage)
		var rates [2][]float64
		for round := range 2 * rounds {
			before, began := done.Load(), time.Now()
			if round%2 == 0 {
				time.Sleep(seconds * time.Second)
			} else {
				err = errors.Join(err, exec.Command(program, append(server.Flags(), "profile", "--duration", fmt.Sprint(seconds))...).Run())
			}
			rates[round%2] = append(rates[round%2], float64(done.Load()-before)/time.Since(began).Seconds())
		}
		if err = errors.Join(err, stage.Close()); err != nil {
			return err
		}
		alone, sampled := median(rates[0]), median(rates[1])
		row(name, fmt.Sprintf("%.1f", alone), fmt.Sprintf("%.1f", sampled), fmt.Sprintf("%+.1f%%", (sampled/alone-1)*100))
	}
	return nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
