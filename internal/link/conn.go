package link

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"locktop/model"

	"github.com/go-sql-driver/mysql"
)

// Tag starts every statement that locktop sends.
const Tag = "/* locktop */ "

// Conn is one pinned connection. It never reconnects by itself, so a sequence
// of statements reaches one server or fails.
type Conn struct {
	Server
	// ID is the connection's id on the server.
	ID string

	link   *Link
	raw    *sql.Conn
	job    Job
	usedAt time.Time
	// lost is the error that ended the connection.
	lost error
	// abandoned is set when a statement may still be running on the server.
	abandoned bool
}

// Row is the current row of a result. It is valid only during the callback.
type Row struct {
	// Columns are the result's headings.
	Columns []string
	index   map[string]int
	values  []sql.RawBytes
}

// Rows calls visit for each row of a result that someone has pasted. Its headings are in lower case.
func Rows(columns []string, rows [][]string, visit func(Row)) {
	row := Row{Columns: columns, index: map[string]int{}, values: make([]sql.RawBytes, len(columns))}
	for i, name := range slices.Backward(columns) { // of a join's two columns of one name, the first counts
		row.index[name] = i
	}
	for _, cells := range rows {
		for i, cell := range cells {
			row.values[i] = append(row.values[i][:0], cell...)
		}
		visit(row)
	}
}

// Text is the column with this lower-case name; "" when NULL or absent.
func (r Row) Text(column string) string {
	if i, ok := r.index[column]; ok {
		return string(r.values[i])
	}
	return ""
}

// Int is Text as a number, or 0.
func (r Row) Int(column string) int64 {
	n, _ := strconv.ParseInt(r.Text(column), 10, 64)
	return n
}

// Uint is Text as an unsigned number, or 0.
func (r Row) Uint(column string) uint64 {
	n, _ := strconv.ParseUint(r.Text(column), 10, 64)
	return n
}

// Float is Text as a number, or 0.
func (r Row) Float(column string) float64 {
	n, _ := strconv.ParseFloat(r.Text(column), 64)
	return n
}

// Cells are all the row's values.
func (r Row) Cells() []string {
	cells := make([]string, len(r.values))
	for i, v := range r.values {
		cells[i] = string(v)
	}
	return cells
}

// Each runs a statement and calls visit for each row. After a failure that is
// not the server's own answer, it sends nothing more.
func (c *Conn) Each(ctx context.Context, statement string, visit func(Row), args ...any) error {
	return c.send(ctx, Tag+statement, visit, args)
}

// Exec runs a statement whose rows, if any, do not matter.
func (c *Conn) Exec(ctx context.Context, statement string, args ...any) error {
	return c.Each(ctx, statement, func(Row) {}, args...)
}

// Discard closes the connection after this use, so that no session state outlives it.
func (c *Conn) Discard() {
	if c.lost == nil {
		c.lost = errDiscarded
	}
}

// Lost is the error that ended the connection, or nil.
func (c *Conn) Lost() error { return c.lost }

var errDiscarded = errors.New("the connection was discarded")

func (c *Conn) send(ctx context.Context, statement string, visit func(Row), args []any) error {
	if c.lost != nil {
		return c.lost
	}
	err := c.query(ctx, statement, visit, args)
	switch number := Number(err); {
	case err == nil:
	case ctx.Err() != nil:
		c.lost, c.abandoned = fmt.Errorf("the server did not answer in time: %w", ctx.Err()), true
	case number == 0, number == 1053, number == 1927, number == 4031: // shutdown, killed, idle too long
		c.lost = fmt.Errorf("the connection was lost: %w", err)
	default:
		return err
	}
	return c.lost
}

func (c *Conn) query(ctx context.Context, statement string, visit func(Row), args []any) error {
	rows, err := c.raw.QueryContext(ctx, statement, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	row := Row{index: map[string]int{}}
	if row.Columns, err = rows.Columns(); err != nil {
		return err
	}
	row.values = make([]sql.RawBytes, len(row.Columns))
	into := make([]any, len(row.Columns))
	for i, name := range row.Columns {
		row.index[strings.ToLower(name)], into[i] = i, &row.values[i]
	}
	for rows.Next() {
		if err := rows.Scan(into...); err != nil {
			return err
		}
		visit(row)
	}
	return rows.Err()
}

// Number is the server's error number, or 0 when err is not the server's answer.
func Number(err error) uint16 {
	var answer *mysql.MySQLError
	if errors.As(err, &answer) {
		return answer.Number
	}
	return 0
}

// Denied reports whether the server refused for lack of a privilege.
func Denied(err error) bool {
	switch Number(err) {
	case 1044, 1045, 1095, 1142, 1143, 1227, 1370:
		return true
	case 1105: // as TiDB passes on the refusal of another node
		return strings.Contains(err.Error(), "Access denied")
	}
	return false
}

// SplitHost takes a processlist's host:port apart. The port is 0 where there is none.
func SplitHost(host string) (name string, port int) {
	if at := strings.LastIndexByte(host, ':'); at >= 0 {
		port, _ = strconv.Atoi(host[at+1:]) // a paste can have hidden it
		return host[:at], port
	}
	return host, 0
}

// IDs writes numeric ids as a SQL list, and leaves out anything else.
func IDs(ids ...string) string {
	list := []string{}
	for _, id := range ids {
		if _, err := strconv.ParseUint(id, 10, 64); err == nil {
			list = append(list, id)
		}
	}
	if len(list) == 0 {
		return "NULL"
	}
	return strings.Join(list, ",")
}

// Marks writes n placeholders as a SQL list, and returns values as their arguments.
func Marks(values []string) (string, []any) {
	args := make([]any, len(values))
	for i, v := range values {
		args[i] = v
	}
	return strings.TrimPrefix(strings.Repeat(",?", len(values)), ","), args
}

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

// RollBack ends the connection's transaction, or else the connection.
func (c *Conn) RollBack(ctx context.Context) {
	statement := "ROLLBACK AND NO CHAIN NO RELEASE" // whatever the site's completion_type
	if c.Flavor == model.TiDB {
		statement = "ROLLBACK"
	}
	if c.Exec(ctx, statement) != nil {
		c.Discard()
	}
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
