package cli

import (
	"bytes"
	"cmp"
	_ "embed"
	"io"

	"github.com/spf13/cobra"

	"locktop/internal/audit"
	"locktop/internal/catalog"
	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/source/replay"
	"locktop/tui"
)

// Both are made on a real server, by "go run ./internal/cmd/lab demo" and "demo-log".
var (
	//go:embed demo.jsonl.gz
	demo []byte
	//go:embed demo.log.gz
	demoLog []byte
)

func (o *options) demoCommand() *cobra.Command {
	var savePath string
	cmd := &cobra.Command{
		Use: "demo [audit]", Short: "Replay a built-in recording of real incidents, or audit a built-in log", Args: arguments(0, 1),
		Example: "  locktop demo\n  locktop demo audit\n  locktop demo --save demo.jsonl.gz && locktop incidents demo.jsonl.gz",
		RunE: func(cmd *cobra.Command, args []string) error {
			file, show := demo, o.playDemo
			if len(args) > 0 {
				if file, show = demoLog, o.auditDemo; args[0] != "audit" {
					return usage("demo takes no argument but audit")
				}
			}
			if savePath != "" {
				return recording.WriteNew(savePath, file)
			}
			if err := o.settle(cmd, nil); err != nil {
				return err
			}
			return show(cmd)
		},
	}
	cmd.Flags().StringVar(&savePath, "save", "", "write it to this new `file`, to try the other commands on")
	return cmd
}

func (o *options) playDemo(cmd *cobra.Command) error {
	player, err := replay.Open(bytes.NewReader(demo))
	if err != nil {
		return err
	}
	if hasScreen(cmd) {
		return o.play(cmd, player, tui.Options{Timeline: player, Label: "DEMO RECORDING"})
	}
	s, err := study.Of(cmd.Context(), player, study.Options{Limits: o.limits, Mask: o.mask()})
	if err == nil {
		_, err = io.WriteString(cmd.OutOrStdout(), report.Markdown(s, nil))
	}
	return err
}

// auditDemo needs no schema, since the log begins by making its tables.
func (o *options) auditDemo(cmd *cobra.Command) error {
	a := audit.New(audit.Options{Catalog: &catalog.Catalog{}, MaxIdle: defaultMaxIdle})
	_, unread := a.Read("demo.log.gz", bytes.NewReader(demoLog))
	result, err := a.Finish()
	return cmp.Or(unread, err, o.tellAudit(cmd, result, false, false))
}
