package main

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strconv"
	"time"

	"gorm.io/gorm/logger"
)

// truth is what one checkout knows of its own lock.
type truth struct {
	Line      string  `json:"line"`
	Statement string  `json:"statement"`
	Asked     float64 `json:"asked"`
	Granted   float64 `json:"granted"`
	Released  float64 `json:"released"`
}

var lastStatement string

type recorder struct{ logger.Interface }

func (recorder) Trace(_ context.Context, _ time.Time, statement func() (string, int64), _ error) {
	lastStatement, _ = statement()
}

func now() float64 { return float64(time.Now().UnixMicro()) / 1e6 }

func ask() *truth { return &truth{Asked: now()} }

// grant is called on the line after the one that took the lock.
func (t *truth) grant() {
	_, file, line, _ := runtime.Caller(1)
	t.Granted, t.Line, t.Statement = now(), fmt.Sprint(filepath.Base(file), ":", line-1), lastStatement
}

func (t *truth) pause() {
	t.report()
	seconds, _ := strconv.ParseFloat(os.Getenv("HOLD"), 64)
	time.Sleep(time.Duration(seconds * float64(time.Second)))
}

func (t *truth) release() {
	t.Released = now()
	t.report()
}

func (t *truth) report() {
	if err := json.NewEncoder(os.Stdout).Encode(t); err != nil {
		os.Exit(1)
	}
}
