package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"locktop/internal/sqltext"
)

// Warning is a row of SHOW WARNINGS.
type Warning struct {
	Code    int64
	Message string
}

// Warnings are those of the last statement.
func (c *Conn) Warnings(ctx context.Context) ([]Warning, error) {
	var warnings []Warning
	err := c.Each(ctx, "SHOW WARNINGS", func(r Row) { warnings = append(warnings, Warning{r.Int("code"), r.Text("message")}) })
	return warnings, err
}

// Rehearse runs an EXPLAIN of another's statement, in that statement's schema
// and in a transaction that is rolled back. Its errors are ready to show.
func (c *Conn) Rehearse(ctx context.Context, schema, explain string, visit func(Row)) ([]Warning, error) {
	// The last rehearsal's schema must not stand in for a missing one.
	err := c.Exec(ctx, "USE "+sqltext.QuoteName(cmp.Or(schema, "information_schema")))
	if err == nil {
		err = c.Exec(ctx, "START TRANSACTION")
	}
	defer c.RollBack(ctx)
	if err == nil {
		err = c.Each(ctx, explain, visit)
	}
	switch {
	case Denied(err), Number(err) == 1345:
		return nil, errors.New("this account lacks the privileges that the statement itself needs")
	case Number(err) == 1205:
		return nil, errors.New("EXPLAIN would have had to wait for a lock, and gave up after a second")
	case Number(err) == 1054, Number(err) == 1146:
		return nil, errors.New("it names something that only its own connection has, such as a procedure's variable or a temporary table")
	case Number(err) != 0: // the server's text can quote the statement's values
		return nil, fmt.Errorf("the server refused to explain it (error %d)", Number(err))
	case err != nil:
		return nil, err
	}
	return c.Warnings(ctx)
}

// RollBack ends the connection's transaction, or else the connection.
func (c *Conn) RollBack(ctx context.Context) {
	if c.Exec(ctx, "ROLLBACK") != nil {
		c.Discard()
	}
}

// RefuseViews fails when the statement may read a view, whose hidden text could
// hold what EXPLAIN would run.
func (c *Conn) RefuseViews(ctx context.Context, schema string, statement sqltext.Explainable) error {
	marks, names := Marks(append(statement.Names, schema))
	var refusal error
	err := c.Each(ctx, `SELECT 1 FROM information_schema.tables WHERE table_type = 'VIEW'
		AND table_schema IN (`+marks+`) AND table_name IN (`+marks+")", func(Row) {
		refusal = errors.New("it reads a view, whose functions or subqueries EXPLAIN could run")
	}, append(names, names...)...)
	if err != nil {
		return fmt.Errorf("its tables could not be checked for views (error %d)", Number(err))
	}
	return refusal
}

// Pause waits, and reports false if the context ends first.
func Pause(ctx context.Context, d time.Duration) bool {
	select {
	case <-time.After(d):
		return true
	case <-ctx.Done():
		return false
	}
}
