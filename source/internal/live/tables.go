package live

import (
	"cmp"
	"context"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/link"
	"locktop/model"
)

// findTables writes each name as schema.table, as the server stores it. A name
// that no table has, or that several have, is an error.
func findTables(ctx context.Context, conn *link.Conn, names []string) (tables []string, err error) {
	for _, name := range names {
		found, err := FindTable(ctx, conn, name)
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

// FindTable lists the tables that a name could mean, as schema.table.
func FindTable(ctx context.Context, conn *link.Conn, name string) (found []string, err error) {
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
	addRow := func(row link.Row) { add(row.Text("db") + "." + row.Text("name")) }
	const tables = "SELECT table_schema AS db, table_name AS name FROM information_schema.tables WHERE "
	err = conn.Each(ctx, tables+filter, addRow, args...)
	if err == nil && len(found) == 0 && conn.Flavor == model.TiDB { // which minds case in this comparison, though not in a name
		err = conn.Each(ctx, tables+"LOWER(table_name) = LOWER(?)", addRow, cmp.Or(table, name))
	}
	if err != nil || len(found) > 0 || conn.Flavor == model.TiDB {
		return found, err
	}
	// The account may have no privilege on the table. Neither of these needs one.
	// A failure leaves the other: performance_schema can be off.
	_ = conn.Each(ctx, `SELECT object_schema AS db, object_name AS name FROM performance_schema.objects_summary_global_by_type
		WHERE object_type = 'TABLE' AND object_name = ?`, addRow, cmp.Or(table, name))
	if len(found) > 0 && qualified {
		return found, nil
	}
	// MySQL 8's innodb_tables opens every table, and so queues behind any ALTER. Its list of files opens none.
	list := "innodb_sys_tables"
	if conn.Flavor == model.MySQL && conn.AtLeast(8) {
		list = "innodb_tablespaces_brief"
	}
	addPath := func(row link.Row) { add(TableOfPath(row.Text("name"))) }
	pattern := "%/" + notInFileName.ReplaceAllString(cmp.Or(table, name), "%") + "%"
	err = conn.Each(ctx, "SELECT name FROM information_schema."+list+" WHERE name LIKE ?", addPath, pattern)
	return found, err
}

var (
	notInFileName = regexp.MustCompile(`\W+`)
	// In a file's name, a character such as a dash is written as its code: @002d.
	fileNameCode = regexp.MustCompile(`@[0-9a-f]{4}`)
)

// TableOfPath turns InnoDB's name for a table or a partition, such as shop/orders#p#p1, into schema.table.
func TableOfPath(path string) string {
	path, _, _ = strings.Cut(path, "#")
	return fileNameCode.ReplaceAllStringFunc(strings.Replace(path, "/", ".", 1), func(code string) string {
		character, _ := strconv.ParseUint(code[1:], 16, 16)
		return string(rune(character))
	})
}
