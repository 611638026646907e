package cli

import (
	"cmp"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"locktop/internal/sqltext"
	"locktop/model"
)

const (
	maxMigrationBytes      = 4 << 20
	maxMigrationStatements = 5000
)

// readMigration reads the statements of a file, or of the standard input for "-".
func readMigration(cmd *cobra.Command, path, schema string) (plan []model.Planned, err error) {
	input := cmd.InOrStdin()
	if path != "-" {
		file, err := os.Open(path)
		if err != nil {
			return nil, err
		}
		defer file.Close()
		input = file
	}
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(input, unicode.BOMOverride(transform.Nop)), maxMigrationBytes+1))
	if err != nil {
		return nil, err
	}
	pieces := sqltext.Split(string(text))
	switch {
	case len(text) > maxMigrationBytes, len(pieces) > maxMigrationStatements:
		return nil, fmt.Errorf("%s has more than 4 MB or 5,000 statements; leave out its data, or check it in parts", path)
	case len(pieces) == 0:
		return nil, fmt.Errorf("%s has no statement; check that it is the migration's SQL", path)
	}
	for _, piece := range pieces {
		schema = cmp.Or(sqltext.Parse(piece.Text, false).Uses, schema)
		plan = append(plan, model.Planned{Line: piece.Line, Statement: model.SQL(piece.Text), Schema: schema})
	}
	return plan, nil
}
