// Package tape keeps what a server answered during a sequence of looks, and answers
// the same again with no server. Under testing/synctest, a tape plays in its own time, at once.
package tape

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/klauspost/compress/zstd"

	"locktop/internal/lab"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Tape is one story on one server.
type Tape struct {
	Name  string
	Start time.Time
	// AlwaysSample is the monitor's option.
	AlwaysSample bool `json:",omitempty"`
	Truth        lab.Truth
	Measured     lab.Measured
	Looks        []Look
}

// Call is what a source was asked for.
type Call string

// The calls.
const (
	Connect Call = "connect"
	Poll    Call = "poll"
	Sample  Call = "sample"
	Details Call = "details"
	Explain Call = "explain"
	Kill    Call = "kill"
	Holders Call = "holders"
)

// Look is one call, with the statements that it sent.
type Look struct {
	Call Call
	At   time.Duration
	// Targets are sessions as the poll of that number showed them, or the tables of Holders.
	Targets   []string       `json:",omitempty"`
	Poll      int            `json:",omitempty"`
	Mode      model.KillMode `json:",omitempty"`
	Exchanges []Exchange
}

// Exchange is a statement and its answer, which came at Done.
type Exchange struct {
	SQL     string
	Done    time.Duration
	Columns []string          `json:",omitempty"`
	Rows    [][]string        `json:",omitempty"`
	Err     *mysql.MySQLError `json:",omitempty"`
}

// Save writes a value as packed JSON. Each answer is nearly the one before, which only a long window finds.
func Save(path string, value any) error {
	var packed bytes.Buffer
	packer, err := zstd.NewWriter(&packed, zstd.WithEncoderLevel(zstd.SpeedBestCompression))
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(packer).Encode(value), packer.Close(), os.WriteFile(path, packed.Bytes(), 0o644))
}

// Load reads what Save has written.
func Load(path string, value any) error {
	packed, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	text, err := zstd.NewReader(bytes.NewReader(packed))
	if err != nil {
		return err
	}
	defer text.Close()
	return json.NewDecoder(text).Decode(value)
}

// KindOf is the same for the statements that read one table, whichever rows they ask for.
func KindOf(sql string) string {
	kind, _, _ := strings.Cut(sqltext.Shape(sql), " WHERE ")
	return kind
}

// Kinds lists those of the statements that read something, once the connection was open.
func (t *Tape) Kinds() (kinds []string) {
	for _, look := range t.Looks[1:] {
		for _, e := range look.Exchanges {
			if kind := KindOf(e.SQL); e.Columns != nil && !slices.Contains(kinds, kind) {
				kinds = append(kinds, kind)
			}
		}
	}
	return kinds
}

// Without is a copy in which statements of that kind fail, as often as the function says.
func (t *Tape) Without(kind string, fails func() bool) *Tape {
	less := *t
	less.Looks = slices.Clone(t.Looks)
	for i, look := range less.Looks[1:] {
		exchanges := slices.Clone(look.Exchanges)
		for j, e := range exchanges {
			if KindOf(e.SQL) == kind && fails() {
				exchanges[j] = Exchange{SQL: e.SQL, Done: e.Done, Err: Withheld}
			}
		}
		less.Looks[i+1].Exchanges = exchanges
	}
	return &less
}
