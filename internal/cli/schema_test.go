package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"

	"locktop/internal/catalog"
)

func TestADumpIsReadBelowItsProgramsWarnings(t *testing.T) {
	cmd, tables := &cobra.Command{}, &catalog.Catalog{}
	cmd.SetContext(t.Context())
	cmd.SetIn(strings.NewReader("Warning: If you don't want GTIDs, say so.\r\n-- MySQL dump 10.13\r\nSET NAMES utf8mb4;\r\nCREATE TABLE stock (id INT PRIMARY KEY);\r\n"))
	if err := readSchema(cmd, "-", tables); err != nil || tables.Len() != 1 {
		t.Errorf("%d tables: %v", tables.Len(), err)
	}
}
