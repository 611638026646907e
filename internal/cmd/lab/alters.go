//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strconv"

	"locktop/internal/lab"
	"locktop/internal/lab/alters"
	"locktop/internal/lab/apps"
	servers "locktop/internal/server"
)

// judgeAlters takes a server, a number of random statements, and their first seed.
func judgeAlters(ctx context.Context, args []string) error {
	count, badCount := strconv.ParseUint(args[1], 10, 32)
	first, badSeed := strconv.ParseUint(append(args, "0")[2], 10, 32)
	if err := errors.Join(badCount, badSeed, install(args[:1])); err != nil {
		return err
	}
	server, err := lab.Start(args[0])
	if err != nil {
		return err
	}
	defer server.Stop()
	locktop, err := servers.Open(ctx, server.Settings())
	if err != nil {
		return err
	}
	defer locktop.Close()
	court := &alters.Court{Lab: server, Locktop: locktop, Log: os.Stdout}
	for seed := first; seed < first+count && err == nil; seed++ {
		err = court.Try(ctx, alters.Generate(seed))
	}
	fmt.Println("Random:", court.Score)
	for _, framework := range apps.Migrators {
		statements, failure := apps.MigrationsOf(framework, server)
		court.Score = alters.Score{}
		err = errors.Join(err, failure, court.TryFile(ctx, nil, statements))
		fmt.Printf("%s, %d statements: %s\n", framework, len(statements), court.Score)
	}
	return err
}
