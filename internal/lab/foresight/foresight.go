// Package foresight lets a server judge audit: it logs a workload from one client, and then runs it from many.
package foresight

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"locktop/internal/cli"
	"locktop/internal/diagnose"
	"locktop/internal/innodb"
	"locktop/internal/lab"
	"locktop/model"
)

// Risk is the part of audit's JSON that is judged.
type Risk struct {
	Kind, Pattern, Summary string
	Tables                 []string
	Inferred               bool
}

// Verdict compares the deadlocks that were raised with those that happened, by their tables.
type Verdict struct {
	Name                    string
	Foreseen, Missed, False []string
	// Risks are all that audit listed.
	Risks []Risk
}

func verdictOf(name string, risks []Risk, happened []string) Verdict {
	v := Verdict{Name: name, Risks: risks}
	var raised []string
	for _, risk := range risks {
		if tables := strings.Join(risk.Tables, "+"); risk.Kind == "deadlock" && !slices.Contains(raised, tables) {
			raised = append(raised, tables)
		}
	}
	for _, tables := range happened {
		if slices.Contains(raised, tables) {
			v.Foreseen = append(v.Foreseen, tables)
		} else {
			v.Missed = append(v.Missed, tables)
		}
	}
	v.False = slices.DeleteFunc(raised, func(tables string) bool { return slices.Contains(happened, tables) })
	return v
}

// Options are those that a server needs here.
var Options = []string{"--innodb-print-all-deadlocks=ON", "--log-output=FILE"}

const everything = "long_query_time = 0, log_slow_admin_statements = ON, slow_query_log = ON"

// Log has the slow log take every statement while the work runs, and returns the file. The work can begin it anew.
func Log(server *lab.Server, work func(again func() error) error) (path string, err error) {
	path = filepath.Join(server.Dir, "slow.log")
	again := func() error {
		err := server.Exec("SET GLOBAL slow_query_log = OFF")
		return errors.Join(err, os.RemoveAll(path), server.Exec("SET GLOBAL slow_query_log_file = '"+path+"', "+everything))
	}
	if server.IsMySQL8() {
		err = server.Exec("SET GLOBAL log_slow_extra = ON")
	}
	if err = errors.Join(err, again()); err == nil {
		err = work(again)
	}
	return path, errors.Join(err, server.Exec("SET GLOBAL slow_query_log = OFF, long_query_time = DEFAULT"))
}

// Audit runs the command on a log, with the server's tables.
func Audit(ctx context.Context, server *lab.Server, path string) ([]Risk, error) {
	var out, complaints bytes.Buffer
	cli.Run(ctx, append(server.Flags(), "audit", path, "--json"), nil, &out, &complaints)
	var result struct{ Risks []Risk }
	if err := json.Unmarshal(out.Bytes(), &result); err != nil || complaints.Len() > 0 {
		return nil, fmt.Errorf("audit failed: %s", &complaints)
	}
	return result.Risks, nil
}

// deadlocksDuring lists the tables of each deadlock that the error log gains while the work runs.
func deadlocksDuring(server *lab.Server, work func() error) (happened []string, err error) {
	log, err := os.Open(server.ErrorLog())
	if err != nil {
		return nil, err
	}
	defer log.Close()
	if _, err = log.Seek(0, io.SeekEnd); err == nil {
		err = work()
	}
	if err != nil {
		return nil, err
	}
	err = innodb.ScanDeadlocks(log, nil, func(d model.Deadlock) error {
		if tables := strings.Join(diagnose.BugOf(&d).Tables, "+"); !slices.Contains(happened, tables) {
			happened = append(happened, tables)
		}
		return nil
	})
	return happened, err
}

// Score adds verdicts up.
type Score struct {
	Foreseen, Missed, False, Quiet int
	// FalseGuesses are those of the False that audit had marked as inferred.
	FalseGuesses int
}

// Add counts one, and prints it unless nothing was raised and nothing happened.
func (s *Score) Add(out io.Writer, v Verdict) {
	s.Foreseen, s.Missed, s.False = s.Foreseen+len(v.Foreseen), s.Missed+len(v.Missed), s.False+len(v.False)
	for _, tables := range v.False {
		isSure := func(r Risk) bool { return r.Kind == "deadlock" && strings.Join(r.Tables, "+") == tables && !r.Inferred }
		if !slices.ContainsFunc(v.Risks, isSure) {
			s.FalseGuesses++
		}
	}
	var parts []string
	for i, list := range [][]string{v.Foreseen, v.Missed, v.False} {
		if len(list) > 0 {
			parts = append(parts, []string{"foreseen", "MISSED", "FALSELY RAISED"}[i]+" "+strings.Join(list, ", "))
		}
	}
	if parts == nil {
		s.Quiet++
		return
	}
	fmt.Fprintf(out, "%s: %s\n", v.Name, strings.Join(parts, "; "))
}

func (s Score) String() string {
	return fmt.Sprintf("%d foreseen, %d missed, %d falsely raised (%d as a guess), and %d rightly quiet", s.Foreseen, s.Missed, s.False, s.FalseGuesses, s.Quiet)
}
