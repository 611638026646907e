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
	var score scene.Score
	for ; score.Judged < count; seed++ {
		verdict, err := court.TrySeed(ctx, seed, trial(court, ctx))
		if ctx.Err() != nil { // Ctrl+C prints the score so far
			break
		}
		if err != nil { // some scenes crash the server
			fmt.Printf("seed %d could not be staged, and the server is started again: %v\n", seed, err)
			court.Close()
			if court, err = scene.Open(ctx, args[0]); err != nil {
				return err
			}
			continue
		}
		score.Add(verdict)
		if verdict.Detail != "" {
			fmt.Println(verdict.Detail)
		}
	}
	fmt.Printf("%s, up to seed %d: %s\n", args[0], seed-1, &score)
	if len(score.Faults) > 0 {
		return errors.New("some scenes were read wrongly")
	}
	return nil
}
