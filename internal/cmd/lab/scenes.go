//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"locktop/internal/lab/scene"
)

// judgeScenes plays seeds until so many scenes have had a waiter, and prints the rate of each fault.
func judgeScenes(ctx context.Context, args []string, trial func(*scene.Court, context.Context) scene.Trial) error {
	count, badCount := strconv.Atoi(args[1])
	seed, badSeed := strconv.ParseUint(append(args, "1")[2], 10, 64)
	if badCount != nil || badSeed != nil {
		return errors.New("the count and the first seed are whole numbers")
	}
	court, err := scene.Open(ctx, args[0])
	if err != nil {
		return err
	}
	defer func() {
		if court != nil {
			court.Close()
		}
	}()
	judged, inferred, faults := 0, 0, map[scene.Fault]int{}
	for ; judged < count && ctx.Err() == nil; seed++ {
		verdict, err := court.TrySeed(seed, trial(court, ctx))
		if err != nil { // some scenes crash the server
			fmt.Printf("seed %d could not be staged, and the server is started again: %v\n", seed, err)
			court.Close()
			if court, err = scene.Open(ctx, args[0]); err != nil {
				return err
			}
			continue
		}
		if verdict.Waiters > 0 {
			judged++
		}
		if verdict.Inferred {
			inferred++
		}
		if verdict.Fault != "" {
			faults[verdict.Fault]++
			fmt.Println(verdict.Detail)
		}
	}
	fmt.Printf("%s: %d scenes with a waiter, up to seed %d; %d with an inferred root; faults: %v\n", args[0], judged, seed-1, inferred, faults)
	if len(faults) > 0 {
		return errors.New("some scenes were read wrongly")
	}
	return nil
}
