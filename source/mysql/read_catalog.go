package mysql

import (
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/source/internal/fact"
	"locktop/source/internal/live"
	"locktop/source/mysql/internal/facts"
)

// None of these tables queues behind a pending ALTER. Except for the foreign
// keys, they show nothing of a table on which the account has no privilege.

func (r reader) columns(key string) {
	names := strings.Split(key, "\x00")
	schema, table, index := names[0], names[1], names[2]
	fill(r, &r.facts.Columns, key, func(row link.Row) facts.IndexColumn {
		return facts.IndexColumn{
			Column: innodb.Column{Name: row.Text("column_name"), Type: row.Text("column_type"), Charset: row.Text("charset"), Prefix: int(row.Int("sub_part"))},
			Index:  row.Text("index_name"), Unique: row.Int("non_unique") == 0,
		}
	}, `SELECT s.index_name AS index_name, s.non_unique AS non_unique, s.column_name AS column_name, s.sub_part AS sub_part,
		c.column_type AS column_type, c.character_set_name AS charset FROM information_schema.statistics s
		LEFT JOIN (SELECT column_name, column_type, character_set_name FROM information_schema.columns
			WHERE table_schema = ? AND table_name = ? LIMIT 5000) c ON c.column_name = s.column_name
		WHERE s.table_schema = ? AND s.table_name = ? AND s.index_name IN (?, 'PRIMARY') ORDER BY s.seq_in_index`,
		schema, table, schema, table, index)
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

func (r reader) view(qualified string) {
	schema, name, _ := strings.Cut(qualified, ".")
	fill(r, &r.facts.Views, qualified, column("definition"),
		"SELECT view_definition AS definition FROM information_schema.views WHERE table_schema = ? AND table_name = ?", schema, name)
}

// baseTables asks performance_schema, which lists each table that has been opened, whatever the account's privileges on it.
func (r reader) baseTables(tables []string) {
	marks, args := link.Marks(tables)
	rows, err := live.Rows(r.ctx, r.conn, column("name"), `SELECT CONCAT(object_schema, '.', object_name) AS name
		FROM performance_schema.objects_summary_global_by_type
		WHERE object_type = 'TABLE' AND CONCAT(object_schema, '.', object_name) IN (`+marks+")", args...)
	live.File(&r.facts.BaseTables, tables, func(name string) string { return name }, rows, err)
}
