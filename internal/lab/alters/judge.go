package alters

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"locktop/internal/lab"
	"locktop/internal/link"
	"locktop/internal/server"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Court asks locktop first, and then the server.
type Court struct {
	Lab     *lab.Server
	Locktop *server.Server
	// Log gets each disagreement.
	Log io.Writer
	Score
}

// Score counts the statements that the server accepted.
type Score struct {
	Judged, NotKnown int
	// Harmless counts those that block and were called harmless, and Alarms the other way round.
	Harmless, Alarms int
	// OtherWay counts those that were right about blocking, but not about the algorithm or the rebuild.
	OtherWay int
}

func (s Score) String() string {
	return fmt.Sprintf("%d judged: %d not known, %d block and were called harmless, %d false alarms, %d with another algorithm or rebuild",
		s.Judged, s.NotKnown, s.Harmless, s.Alarms, s.OtherWay)
}

// Try passes over a trial that the server refuses in any form.
func (c *Court) Try(ctx context.Context, trial Trial) error {
	return c.TryFile(ctx, trial.Setup, append(slices.Clip(trial.Earlier), trial.Statement))
}

// TryFile asks about all of a migration before any of it runs. It ends at a statement that the server refuses.
func (c *Court) TryFile(ctx context.Context, setup, statements []string) error {
	conn, err := c.Lab.DB.Conn(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	fresh := []string{"SET foreign_key_checks = 1, sql_mode = DEFAULT", "DROP DATABASE IF EXISTS shop", "CREATE DATABASE shop", "USE shop"}
	for at, statement := range slices.Concat(fresh, setup) {
		if _, err := conn.ExecContext(ctx, statement); err != nil {
			return map[bool]error{true: err}[at < len(fresh)]
		}
	}
	var plan []model.Planned
	for _, statement := range statements {
		plan = append(plan, model.Planned{Statement: model.SQL(statement), Schema: "shop"})
	}
	effects, err := c.Locktop.Effects(ctx, plan)
	for at := 0; at < len(effects) && err == nil; at++ {
		var truth *model.Effect
		if truth, err = c.run(ctx, conn, statements[at]); truth != nil {
			c.compare(effects[at], truth, strings.Join(slices.Concat(setup, statements[:at+1]), "; "))
		} else if link.Number(err) != 0 {
			return nil
		}
	}
	return err
}

// run tries the lightest way first. It has no effect for any statement but an ALTER.
func (c *Court) run(ctx context.Context, conn *sql.Conn, statement string) (*model.Effect, error) {
	st := sqltext.Parse(statement, false)
	// 5.7 refuses LOCK=NONE for a new name, which it gives in an instant.
	renames := len(st.Makes) > 0 && len(st.Definition().Changes) == 1
	if st.Object != "INDEX" && (st.Verb != "ALTER" || st.Object != "TABLE" || renames) {
		_, err := conn.ExecContext(ctx, statement)
		return nil, err
	}
	before, err := c.tableIDs(ctx, conn)
	if err != nil {
		return nil, errors.New(err.Error())
	}
	for _, way := range []struct {
		asks      string
		algorithm model.Algorithm
		blocks    bool
	}{
		{"ALGORITHM=INSTANT", model.Instant, false}, {"ALGORITHM=INPLACE, LOCK=NONE", model.InPlace, false},
		{"ALGORITHM=INPLACE", model.InPlace, true}, {"ALGORITHM=DEFAULT", model.Copy, true},
	} {
		asked := "ALTER TABLE " + sqltext.QuoteName(st.Tables[0].Name.Name) + " " + sqltext.JoinClauses(append([]string{way.asks}, st.Definition().Clauses()...)...)
		var result sql.Result
		if result, err = conn.ExecContext(ctx, asked); err == nil {
			if copied, _ := result.RowsAffected(); copied > 0 {
				way.algorithm, way.blocks = model.Copy, true
			}
			after, err := c.tableIDs(ctx, conn)
			rebuilds := way.algorithm == model.Copy || way.algorithm == model.InPlace && after > before
			return &model.Effect{Algorithm: way.algorithm, Rebuilds: &rebuilds, BlocksWrites: &way.blocks}, err
		}
	}
	return nil, err
}

// tableIDs is the highest, which a rebuild raises.
func (c *Court) tableIDs(ctx context.Context, conn *sql.Conn) (highest int64, err error) {
	tables := map[bool]string{true: "innodb_tables", false: "innodb_sys_tables"}[c.Lab.IsMySQL8()]
	query := "SELECT MAX(table_id) FROM information_schema." + tables + " WHERE name LIKE 'shop/%' AND LOWER(name) NOT LIKE 'shop/fts%'"
	err = conn.QueryRowContext(ctx, query).Scan(&highest)
	return highest, err
}

var alwaysTheSame = regexp.MustCompile(`CREATE TABLE parent .*?; CREATE TABLE t |INSERT .*?; |` + regexp.QuoteMeta(columns))

func (c *Court) compare(said, truth *model.Effect, script string) {
	c.Judged++
	var verdict string
	switch {
	case said.BlocksWrites == nil:
		c.NotKnown, verdict = c.NotKnown+1, "not known"
	case !*said.BlocksWrites && *truth.BlocksWrites:
		c.Harmless, verdict = c.Harmless+1, "CALLED HARMLESS"
	case *said.BlocksWrites && !*truth.BlocksWrites:
		c.Alarms, verdict = c.Alarms+1, "FALSE ALARM"
	case said.Algorithm != truth.Algorithm || *said.Rebuilds != *truth.Rebuilds:
		c.OtherWay, verdict = c.OtherWay+1, "said "+string(said.Algorithm)
	default:
		return
	}
	script = alwaysTheSame.ReplaceAllString(script, "")
	fmt.Fprintf(c.Log, "%s, is %s (rebuilds %t): %s\n", verdict, truth.Algorithm, *truth.Rebuilds, script)
}
