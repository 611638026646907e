//go:build linux

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"time"

	"locktop/internal/lab"
)

// measureBlame compares ten seconds of profile with what the clients timed for themselves.
func measureBlame(program string, versions []string) error {
	table("Blame on", "Culprit", "Clients' truth, %", "locktop, %", "Uncharged, %", "Decoys, %", "Samples")
	return eachServer(versions, func(stage *lab.Stage) error { return compareShares(program, stage) })
}

func compareShares(program string, stage *lab.Stage) error {
	losses := stage.Chronic()
	time.Sleep(time.Second)
	losses.BehindCheckout.Store(0)
	losses.BehindAnnotate.Store(0)
	profile, err := runProfile(program, stage.Server)
	lost := map[string]float64{"app": float64(losses.BehindCheckout.Load()), "batch": float64(losses.BehindAnnotate.Load())}
	if err != nil {
		return err
	}
	shares := map[string]float64{}
	for _, b := range profile.Blockers {
		shares[b.User] += b.Share
	}
	for _, user := range []string{"app", "batch"} {
		row(stage.Version, user, percent(lost[user]/(lost["app"]+lost["batch"])), percent(shares[user]), percent(shares[""]), percent(shares["report"]), fmt.Sprint(profile.Samples))
	}
	return nil
}

func median(values []float64) float64 {
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}

func percent(share float64) string { return fmt.Sprintf("%.0f", share*100) }

type profile struct {
	Samples  int
	Seconds  float64
	Blockers []struct {
		User      string
		Share     float64
		Uncharged bool
		Typical   float64 `json:"typical_hold_seconds"`
	}
}

// runProfile runs the real command, as the account that has only the README's grants.
func runProfile(program string, server *lab.Server) (p profile, err error) {
	out, err := exec.Command(program, append(server.Flags(), "-u", "dba", "profile", "--json")...).Output()
	return p, errors.Join(err, json.Unmarshal(out, &p))
}
