package tape

import (
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"regexp"
)

// answerer answers one statement. Its error means that the connection is lost.
type answerer func(ctx context.Context, query string, args []driver.NamedValue) (Exchange, error)

// connector is a database driver whose connections are answerers.
type connector struct {
	driver.Connector
	open func(context.Context) (answerer, io.Closer, error)
}

func (c connector) Connect(ctx context.Context) (driver.Conn, error) {
	answer, closer, err := c.open(ctx)
	return conn{answer, closer}, err
}

type conn struct {
	answer answerer
	io.Closer
}

func (conn) Prepare(string) (driver.Stmt, error) { return nil, errors.ErrUnsupported }
func (conn) Begin() (driver.Tx, error)           { return nil, errors.ErrUnsupported }

func (c conn) QueryContext(ctx context.Context, query string, args []driver.NamedValue) (driver.Rows, error) {
	e, err := c.answer(ctx, query, args)
	if err == nil && e.Err != nil {
		err = e.Err
	}
	return &rows{e}, err
}

type rows struct{ left Exchange }

func (r *rows) Columns() []string { return r.left.Columns }
func (*rows) Close() error        { return nil }

func (r *rows) Next(into []driver.Value) error {
	if len(r.left.Rows) == 0 {
		return io.EOF
	}
	for i, cell := range r.left.Rows[0] {
		into[i] = []byte(cell)
	}
	r.left.Rows = r.left.Rows[1:]
	return nil
}

// nonce is the time that a statement carries, to prove that innodb_trx is fresh.
var nonce = regexp.MustCompile(`/\* \d{19} \*/`)

const anyNonce = "/* nonce */"

// keyOf is what a statement is filed under.
func keyOf(query string, args []driver.NamedValue) string {
	key := nonce.ReplaceAllString(query, anyNonce)
	for _, arg := range args {
		key += fmt.Sprintf(" -- %v", arg.Value)
	}
	return key
}
