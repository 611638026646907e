package mysql

import (
	"context"
	"slices"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/link"
)

const (
	columnsLife       = time.Minute
	mostColumnLookups = 8
	mostCachedIndexes = 1000
)

type cachedColumns struct {
	columns []innodb.Column
	at      time.Time
}

// columnSource names the columns of an index, so that its keys can be decoded.
func (r *reading) columnSource(ctx context.Context) innodb.ColumnSource {
	return func(index innodb.Index) []innodb.Column {
		cached := r.memory.columns[index]
		if r.snap.TakenAt.Sub(cached.at) < columnsLife || r.lookups == mostColumnLookups {
			return cached.columns
		}
		if r.lookups++; len(r.memory.columns) == mostCachedIndexes {
			clear(r.memory.columns)
		}
		cached = cachedColumns{r.readColumns(ctx, index), r.snap.TakenAt}
		r.memory.columns[index] = cached
		return cached.columns
	}
}

// readColumns uses two tables that do not queue behind a pending ALTER. They
// show nothing of a table on which the account has no privilege; its keys are
// then marked as best readings.
func (r *reading) readColumns(ctx context.Context, index innodb.Index) []innodb.Column {
	var own, primary []innodb.Column
	unique := true
	err := r.conn.Each(ctx, `SELECT s.index_name AS index_name, s.non_unique AS non_unique, s.column_name AS column_name, s.sub_part AS sub_part,
		c.column_type AS column_type, c.character_set_name AS charset FROM information_schema.statistics s
		LEFT JOIN (SELECT column_name, column_type, character_set_name FROM information_schema.columns
			WHERE table_schema = ? AND table_name = ? LIMIT 5000) c ON c.column_name = s.column_name
		WHERE s.table_schema = ? AND s.table_name = ? AND s.index_name IN (?, 'PRIMARY') ORDER BY s.seq_in_index`, func(row link.Row) {
		c := innodb.Column{Name: row.Text("column_name"), Type: row.Text("column_type"), Charset: row.Text("charset"), Prefix: int(row.Int("sub_part"))}
		if row.Text("index_name") == index.Name {
			own, unique = append(own, c), row.Int("non_unique") == 0
		} else {
			primary = append(primary, c)
		}
	}, index.Schema, index.Table, index.Schema, index.Table, index.Name)
	if err != nil {
		return nil
	}
	// It takes the primary key to tell apart the records of a non-unique index.
	for _, c := range primary {
		if !unique && !slices.Contains(own, c) {
			own = append(own, c)
		}
	}
	return own
}
