package foresight

import (
	"context"
	"errors"
	"slices"
	"strings"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/present"
	"locktop/internal/server"
)

// Cases are the deadlocks that the lab can stage on a server.
func Cases(version string) []lab.Case {
	return slices.DeleteFunc(slices.Clone(lab.Cases), func(c lab.Case) bool { return c.Seen != lab.InDeadlock || !slices.Contains(c.On, version) })
}

// JudgeCase judges a case as it was reported, and then its mended form, where it has one that needs no other server.
func JudgeCase(ctx context.Context, on *lab.Server, c lab.Case) (verdicts []Verdict, err error) {
	var parts []string
	reported, err := judgeForm(ctx, on, c, c.Name, func(stage *lab.Stage) {
		if c.Reported(stage); stage.Err == nil {
			parts, stage.Err = adviceFor(ctx, on, c)
		}
	})
	if err != nil || c.Mended == nil || c.Options != nil {
		return []Verdict{reported}, err
	}
	mended, err := judgeForm(ctx, on, c, c.Name+", mended", func(stage *lab.Stage) { c.Mended(stage, parts) })
	return []Verdict{reported, mended}, err
}

// adviceFor is what the mended form needs of locktop's advice for the deadlock that has just happened.
func adviceFor(ctx context.Context, on *lab.Server, c lab.Case) ([]string, error) {
	s, err := server.Open(ctx, on.Settings())
	if err != nil {
		return nil, err
	}
	defer s.Close()
	snapshot, err := s.Snapshot(ctx)
	if err != nil || len(snapshot.Deadlocks) == 0 {
		return nil, err
	}
	parts, _ := diagnose.PatternOf(&snapshot.Deadlocks[len(snapshot.Deadlocks)-1]).Fix.PartsOf(c.Remedies[0])
	return present.SayAll(parts), nil
}

// judgeForm plays it with all its connections, and then gives audit each connection's statements, one connection after another.
func judgeForm(ctx context.Context, on *lab.Server, c lab.Case, name string, play func(*lab.Stage)) (Verdict, error) {
	var scripts [][]string
	happened, err := deadlocksDuring(on, func() (err error) {
		stage := on.NewStage()
		stage.Do(c.Schema...)
		stage.Do("TRUNCATE mysql.general_log", "SET GLOBAL log_output = 'TABLE', general_log = ON")
		play(stage)
		if err = errors.Join(on.Exec("SET GLOBAL general_log = OFF, log_output = 'FILE'"), stage.Close()); err == nil {
			scripts, err = scriptsIn(on)
		}
		return err
	})
	if err != nil {
		return Verdict{}, err
	}
	stage := on.NewStage()
	stage.Do(slices.Concat(c.Schema, scripts[0])...)
	path, err := Log(on, func(func() error) error {
		for _, script := range scripts[1:] {
			client := stage.Connect("app")
			for _, statement := range append(script, "COMMIT") {
				_ = client.Start(statement).Result() // alone, an insert can meet the row of the client before
			}
			client.Leave()
		}
		return stage.Close()
	})
	if err != nil {
		return Verdict{}, err
	}
	risks, err := Audit(ctx, on, path)
	return verdictOf(name, risks, happened), err
}

// scriptsIn has first what the administrator has made, and then each client's statements.
func scriptsIn(on *lab.Server) ([][]string, error) {
	rows, err := on.DB.Query("SELECT thread_id, user_host, argument FROM mysql.general_log WHERE command_type IN ('Query', 'Execute')")
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	scripts, position := [][]string{nil}, map[string]int{}
	for rows.Next() {
		var id, user, statement string
		switch err = errors.Join(err, rows.Scan(&id, &user, &statement)); {
		case !strings.HasPrefix(user, "root"):
			if position[id] == 0 {
				position[id], scripts = len(scripts), append(scripts, nil)
			}
			scripts[position[id]] = append(scripts[position[id]], statement)
		case strings.HasPrefix(statement, "CREATE"), strings.HasPrefix(statement, "INSERT"):
			scripts[0] = append(scripts[0], statement)
		}
	}
	return scripts, errors.Join(err, rows.Err())
}
