package live

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/model"
)

// FindTables writes each name as schema.table, as the server stores it. A name
// that no table has, or that several have, is an error.
func FindTables(ctx context.Context, conn *link.Conn, names []string) (tables []string, err error) {
	for _, name := range names {
		found, err := findTable(ctx, conn, name)
		switch {
		case err != nil:
			return nil, fmt.Errorf("cannot look up %s: %w", name, err)
		case len(found) == 0:
			return nil, fmt.Errorf("there is no table %s that this account can see; check the name, and write it as schema.table", name)
		case len(found) > 1:
			return nil, fmt.Errorf("%s could be %s; write it as schema.table", name, strings.Join(found, " or "))
		}
		tables = append(tables, found[0])
	}
	return tables, nil
}

func findTable(ctx context.Context, conn *link.Conn, name string) (found []string, err error) {
	foldsCase := conn.Flavor == model.TiDB || cmp.Or(conn.Variable("lower_case_table_names"), "0") != "0"
	if name = strings.ReplaceAll(name, "`", ""); foldsCase && conn.Flavor != model.TiDB {
		name = strings.ToLower(name)
	}
	add := func(table string) {
		_, bare, _ := strings.Cut(table, ".")
		same := table == name || bare == name || foldsCase && (strings.EqualFold(table, name) || strings.EqualFold(bare, name))
		if same && !slices.Contains(found, table) {
			found = append(found, table)
		}
	}
	schema, table, qualified := strings.Cut(name, ".")
	filter, args := "table_name = ?", []any{name}
	if qualified {
		filter, args = "table_schema = ? AND table_name = ?", []any{schema, table}
	}
	// With only these columns, the server opens no table.
	err = conn.Each(ctx, "SELECT table_schema AS db, table_name AS name FROM information_schema.tables WHERE "+filter,
		func(row link.Row) { add(row.Text("db") + "." + row.Text("name")) }, args...)
	if err != nil || len(found) > 0 || conn.Flavor == model.TiDB {
		return found, err
	}
	// InnoDB's own list needs no privilege on the table.
	list := "innodb_sys_tables"
	if conn.Flavor == model.MySQL && conn.AtLeast(8) {
		list = "innodb_tables"
	}
	err = conn.Each(ctx, "SELECT name FROM information_schema."+list+" WHERE name LIKE ?", func(row link.Row) {
		path, _, _ := strings.Cut(row.Text("name"), "#") // a partition
		add(strings.Replace(path, "/", ".", 1))
	}, "%/"+cmp.Or(table, name)+"%")
	return found, err
}
