// Package live is the frame that the sources of running servers share: how a
// reading is gathered, and the rules for details, EXPLAIN and a kill.
package live

import (
	"context"
	"time"

	"locktop/internal/link"
	"locktop/model"
	"locktop/source/internal/fact"
)

// Gather reads what the resolver needs, until it needs nothing or the deadline
// has passed. It then resolves once more with final set, to use what is known.
func Gather(conn *link.Conn, deadline time.Time, resolve func(final bool) []fact.Need, read func(fact.Need)) {
	for needs := resolve(false); len(needs) > 0; needs = resolve(false) {
		for _, need := range needs {
			if conn.Lost() != nil || time.Now().After(deadline) {
				resolve(true)
				return
			}
			read(need)
		}
	}
}

// Rows runs a statement, and turns each row into a fact.
func Rows[Row any](ctx context.Context, conn *link.Conn, scan func(link.Row) Row, statement string, args ...any) ([]Row, *fact.Failure) {
	var rows []Row
	err := conn.Each(ctx, statement, func(row link.Row) { rows = append(rows, scan(row)) }, args...)
	return rows, FailureOf(err)
}

// FailureOf is an error as a fact, or nil.
func FailureOf(err error) *fact.Failure {
	if err == nil {
		return nil
	}
	return &fact.Failure{Number: link.Number(err), Denied: link.Denied(err), Why: model.ReasonOf(err)}
}

// File puts one statement's rows under the keys that it asked for.
func File[Row any](table *fact.Table[Row], keys []string, keyOf func(Row) string, rows []Row, err *fact.Failure) {
	byKey := map[string][]Row{}
	for _, row := range rows {
		byKey[keyOf(row)] = append(byKey[keyOf(row)], row)
	}
	for _, key := range keys {
		table.Put(key, byKey[key], err)
	}
}
