package cli

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"regexp"
	"runtime/debug"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/audit"
	"locktop/internal/catalog"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/sqltext"
	"locktop/model"
)

// auditFlags are what audit is asked beside its logs.
type auditFlags struct {
	schema, baseline, isolation string
	maxIdle                     time.Duration
	asJSON                      bool
}

const defaultMaxIdle = 100 * time.Millisecond

func (o *options) auditCommand() *cobra.Command {
	asked := auditFlags{maxIdle: defaultMaxIdle}
	cmd := &cobra.Command{
		Use: "audit LOG... | -", Short: "Find deadlocks and other lock risks in the log of a test run", Args: arguments(1, 1000),
		Long: "audit reads a slow log that was made with long_query_time=0, or a general log. One client is enough.\n" +
			"The tables come from --schema, or else from the server. It changes nothing there.\n" +
			"It exits 0 for no risk, 2 for a risk that the baseline lacks, and 3 when it cannot tell.",
		Example:     "  locktop audit slow.log --schema schema.sql\n  locktop audit slow.log.gz -h db1 --baseline accepted.json\n  locktop demo audit",
		Annotations: exitsAsCheck,
		RunE: func(cmd *cobra.Command, args []string) error {
			isURL := func(arg string) bool { return strings.Contains(arg, "://") }
			logs := slices.DeleteFunc(slices.Clone(args), isURL)
			result, err := o.audit(cmd, logs, slices.DeleteFunc(args, func(arg string) bool { return !isURL(arg) }), asked)
			if err != nil && asked.asJSON { // a script that reads only the output must not take that for no risk
				_, _ = cmd.OutOrStdout().Write(report.AuditJSON(audit.Result{Partial: model.Quote(withoutPasswords(err.Error(), args))}))
			}
			if err != nil {
				return err
			}
			return cmp.Or(o.tellAudit(cmd, result, len(logs) > 1, asked.asJSON), error(exit{code: int(report.AuditState(result))}))
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&asked.schema, "schema", "", "read the tables from this `file` of mysqldump --no-data, and connect to no server")
	flags.StringVar(&asked.baseline, "baseline", "", "accept the risks in this `file`, which is the JSON of an earlier run")
	flags.StringVar(&asked.isolation, "isolation", "", "the default isolation `level`; otherwise the server's, or with --schema REPEATABLE-READ")
	flags.Var((*seconds)(&asked.maxIdle), "max-idle", "the time outside the database, with a lock held, from which that is a risk")
	flags.BoolVar(&asked.asJSON, "json", false, "print JSON")
	return cmd
}

func (o *options) tellAudit(cmd *cobra.Command, result audit.Result, manyFiles, asJSON bool) error {
	result = redact.Apply(o.mask(), result)
	return write(cmd, asJSON, func() []byte { return report.AuditJSON(result) }, func() string { return report.Audit(result, manyFiles, textWidth(cmd)) })
}

func (o *options) audit(cmd *cobra.Command, logs, urls []string, asked auditFlags) (result audit.Result, err error) {
	if err := o.settle(cmd, urls); err != nil {
		return result, err
	}
	options := audit.Options{Catalog: &catalog.Catalog{}, Schema: o.database, Isolation: sqltext.IsolationIn(asked.isolation), MaxIdle: asked.maxIdle}
	if asked.isolation != "" && options.Isolation == "" {
		return result, usage("--isolation is one of %s", strings.Join(sqltext.Isolations, ", "))
	}
	baseline, err := readBaseline(cmd, asked.baseline)
	if err != nil {
		return result, err
	}
	var loadFailure error
	if asked.schema != "" {
		err = readSchema(cmd, asked.schema, options.Catalog)
	} else if s, failure := o.connect(cmd); failure != nil {
		err = fmt.Errorf("%w. The tables can come from a file too: --schema", failure)
	} else {
		defer s.Close()
		var isolation string
		isolation, options.Dialect, err = s.Defaults(cmd.Context())
		options.Isolation = cmp.Or(options.Isolation, isolation)
		options.Catalog.Load = s.SchemaLoader(cmd.Context(), &loadFailure)
	}
	if err != nil {
		return result, err
	}
	// The live heap is small, so the default would collect all the time.
	defer debug.SetGCPercent(debug.SetGCPercent(200))
	defer debug.SetMemoryLimit(debug.SetMemoryLimit(160 << 20))
	a := audit.New(options)
	for _, path := range logs {
		if err := readLog(cmd, a, path); err != nil {
			return result, err
		}
	}
	result, err = a.Finish()
	result.Accept(baseline)
	return result, cmp.Or(loadFailure, err)
}

func readLog(cmd *cobra.Command, a *audit.Audit, path string) error {
	in, done, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer done()
	if isTerminal(in.in) {
		warn(cmd, "paste the log, then press Ctrl+D")
	}
	var start firstBytes
	err = in.while(cmd.Context(), func() error {
		format, err := a.Read(path, io.TeeReader(in, &start))
		if err == nil && format == "" {
			return errors.New("it has no entry of a slow log or a general log, as a server writes them to a file" + start.forWhy("; "))
		}
		return err
	})
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return nil
}

const maxSchemaBytes = 64 << 20

// dumpWarning is saved with the dump by 2>&1. An apostrophe in it would open a string that swallows the tables.
var dumpWarning = regexp.MustCompile(`(?m)^(Warning|mysqldump): .*`)

func readSchema(cmd *cobra.Command, path string, into *catalog.Catalog) error {
	script, err := readText(cmd, path, maxSchemaBytes, "dump it with --no-data")
	if into.ApplyScript(dumpWarning.ReplaceAllString(script, "")); err == nil && into.Len() == 0 && strings.TrimSpace(script) != "" {
		return fmt.Errorf("%s has no CREATE TABLE; give the plain text of mysqldump --no-data", path)
	}
	return err
}

func readBaseline(cmd *cobra.Command, path string) ([]audit.Accepted, error) {
	if path == "" {
		return nil, nil
	}
	text, err := readText(cmd, path, maxSchemaBytes, "give the JSON of an audit")
	if err != nil {
		return nil, err
	}
	baseline, err := report.Baseline([]byte(text))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return baseline, nil
}
