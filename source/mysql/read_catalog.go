package mysql

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
)

// None of these tables queues behind a pending ALTER. Except for the foreign
// keys, they show nothing of a table on which the account has no privilege.

// columns has a row with no name for an index's expression.
func (r reader) columns(key string) {
	schema, table, _ := strings.Cut(key, "\x00")
	disabled := "0"
	switch {
	case r.facts.Server.DataLocks:
		disabled = "is_visible = 'NO'"
	case r.isMariaDB() && r.conn.AtLeast(10, 6):
		disabled = "ignored = 'YES'"
	}
	const ofTable = " WHERE table_schema = ? AND table_name = ?"
	columns := map[string]innodb.Column{}
	rows, err := live.Rows(r.ctx, r.conn, func(row link.Row) facts.IndexColumn {
		c := facts.IndexColumn{Index: row.Text("index_name"), Place: int(row.Int("place")), Unique: row.Text("non_unique") == "0", Disabled: row.Int("disabled") == 1}
		c.Column = innodb.Column{Name: row.Text("name"), Type: row.Text("type"), Charset: row.Text("charset"), Prefix: int(row.Int("sub_part"))}
		if c.Index == "" {
			columns[c.Name] = c.Column
		}
		c.Special = c.Type == "FULLTEXT" || c.Type == "SPATIAL"
		return c
	}, `SELECT column_name AS name, column_type AS type, character_set_name AS charset, NULL AS index_name, NULL AS place, NULL AS non_unique,
		NULL AS sub_part, NULL AS disabled FROM information_schema.columns`+ofTable+`
		UNION ALL SELECT column_name, index_type, NULL, index_name, seq_in_index, non_unique, sub_part, `+disabled+" FROM information_schema.statistics"+ofTable,
		schema, table, schema, table)
	for i, c := range rows {
		rows[i].Type, rows[i].Charset = columns[c.Name].Type, columns[c.Name].Charset
	}
	slices.SortStableFunc(rows, func(a, b facts.IndexColumn) int { return cmp.Compare(a.Place, b.Place) })
	r.facts.Columns.Put(key, rows, err)
}

// foreignKeys asks InnoDB's own dictionary, which opens no table.
func (r reader) foreignKeys() {
	table := "innodb_sys_foreign"
	if r.facts.Server.DataLocks {
		table = "innodb_foreign"
	}
	fill(r, &r.facts.ForeignKeys, fact.All, func(row link.Row) facts.ForeignKey {
		_, name, _ := strings.Cut(row.Text("id"), "/")
		const deleteActions, updateActions = 1 | 2, 4 | 8 // a bit for CASCADE, and one for SET NULL
		return facts.ForeignKey{
			Name: name, Child: live.TableOfPath(row.Text("for_name")), Parent: live.TableOfPath(row.Text("ref_name")),
			OnDelete: row.Int("type")&deleteActions != 0, OnUpdate: row.Int("type")&updateActions != 0,
		}
	}, "SELECT id, for_name, ref_name, type FROM information_schema."+table+" LIMIT 50000")
}

const selectView = "SELECT view_definition AS definition FROM information_schema.views WHERE table_schema = ? AND table_name = ?"

func (r reader) view(qualified string) {
	schema, name, _ := strings.Cut(qualified, ".")
	fill(r, &r.facts.Views, qualified, column("definition"), selectView, schema, name)
}

// baseTables asks performance_schema, which lists each table that has been opened, whatever the account's privileges on it.
func (r reader) baseTables(tables []string) {
	marks, args := link.Marks(tables)
	rows, err := live.Rows(r.ctx, r.conn, column("name"), `SELECT CONCAT(object_schema, '.', object_name) AS name
		FROM performance_schema.objects_summary_global_by_type
		WHERE object_type = 'TABLE' AND CONCAT(object_schema, '.', object_name) IN (`+marks+")", args...)
	live.File(&r.facts.BaseTables, tables, func(name string) string { return name }, rows, err)
}
