package cli

import (
	"cmp"
	"fmt"

	"github.com/spf13/cobra"

	"locktop/internal/sqltext"
	"locktop/model"
)

const (
	maxMigrationBytes      = 4 << 20
	maxMigrationStatements = 5000
)

// readMigration reads the statements of a file, or of the standard input for "-".
func readMigration(cmd *cobra.Command, path, schema string) (plan []model.Planned, err error) {
	const tooMuch = "leave out its data, or check it in parts"
	text, err := readText(cmd, path, maxMigrationBytes, tooMuch)
	if err != nil {
		return nil, err
	}
	pieces := sqltext.Split(text)
	switch {
	case len(pieces) > maxMigrationStatements:
		return nil, fmt.Errorf("%s has more than 5,000 statements; %s", path, tooMuch)
	case len(pieces) == 0:
		return nil, fmt.Errorf("%s has no statement; check that it is the migration's SQL", path)
	}
	for _, piece := range pieces {
		schema = cmp.Or(sqltext.Parse(piece.Text, false).Uses, schema)
		plan = append(plan, model.Planned{Line: piece.Line, Statement: model.SQL(piece.Text), Schema: schema})
	}
	return plan, nil
}
