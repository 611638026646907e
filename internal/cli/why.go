package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"locktop/internal/diagnose"
	"locktop/internal/paste"
	"locktop/internal/present"
	"locktop/internal/querylog"
	"locktop/internal/reason"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/report"
	"locktop/internal/server"
	"locktop/internal/sqltext"
	"locktop/internal/timeline"
	"locktop/model"
	"locktop/source"
	"locktop/tui"
)

const whatWhyReads = `SHOW PROCESSLIST, SHOW ENGINE INNODB STATUS, innodb_trx, data_locks, data_lock_waits, innodb_locks,
innodb_lock_waits, metadata_locks, the sys lock views, TiDB's lock tables, deadlock reports,
a folder of pt-stalk's, and log lines with a lock's error, such as 1205 or 1213`

func (o *options) whyCommand() *cobra.Command {
	var asJSON bool
	var recordingPath string
	var asked part
	cmd := &cobra.Command{
		Use: "why FILE... | -", Short: "Explain a paste, or an application's error", Args: arguments(1, math.MaxInt),
		Long: "why needs no server. It reads, as a table, with \\G, with tabs or as CSV:\n" + whatWhyReads + ".\n" +
			"In a terminal it opens the screen. Given a recording, it finds who was in the way of each error.",
		Example: "  locktop why processlist.txt status.txt\n  locktop why /var/lib/pt-stalk --json\n  grep -A3 'Lock wait' app.log | locktop why - --recording /var/lib/locktop",
		RunE: func(cmd *cobra.Command, args []string) error {
			if err := o.settle(cmd, nil); err != nil {
				return err
			}
			evidence, err := readEvidence(cmd, args)
			if err != nil {
				return err
			}
			why := o.explain(evidence)
			if recordingPath != "" {
				err = o.traceErrors(cmd, recordingPath, asked, evidence.Errors, &why)
			} else if asked.at != "" || asked.server != "" {
				err = usage("--at and --server say where to look in a recording; name one with --recording")
			}
			o.maskStatements(why.Errors)
			switch {
			case err != nil:
				return err
			case why.ShowsAMoment && hasScreen(cmd) && !asJSON:
				return o.showEvidence(cmd, why)
			}
			return write(cmd, asJSON, why.JSON, func() string { return why.Text(textWidth(cmd)) })
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	cmd.Flags().StringVar(&recordingPath, "recording", "", "look for the errors in this `recording`, a file or a recorder's folder")
	cmd.Flags().StringVar(&asked.at, "at", "", "the `time` of the error, in place of its line's: 03:12:04, or 2026-01-05 03:12:04 UTC")
	asked.defineServer(cmd)
	return cmd
}

func readEvidence(cmd *cobra.Command, paths []string) (*paste.Evidence, error) {
	evidence := &paste.Evidence{}
	for _, path := range paths {
		if recording.IsOne(path) {
			return nil, usage("%s is a recording; give it with --recording beside a log, or open it with locktop replay", path)
		}
		files, err := paste.Files(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			if err := readInto(evidence, cmd, file); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case len(evidence.Kinds()) > 0:
		return evidence, nil
	case evidence.Unreadable == nil && !evidence.Loss(0).IsZero():
		return nil, errors.New(present.Say(evidence.Loss(0)) + ". " + present.Say(reason.KeepItWhole) + " It reads " + whatWhyReads)
	case evidence.Unreadable != nil:
		return nil, evidence.Unreadable
	}
	return nil, errors.New("nothing in the input was recognised, so it says nothing of locks. A result needs its headings. locktop why reads " + whatWhyReads)
}

func readInto(evidence *paste.Evidence, cmd *cobra.Command, path string) error {
	in, done, err := openInput(cmd, path)
	if err != nil {
		return err
	}
	defer done()
	if isTerminal(in.in) {
		warn(cmd, "paste the evidence, then press Ctrl+D")
	}
	var start firstBytes
	err = in.while(cmd.Context(), func() error {
		before := len(evidence.Kinds())
		err := evidence.Read(io.TeeReader(in, &start))
		if len(evidence.Kinds()) == before && querylog.Sniff(start) != "" {
			return errors.New(isQueryLog)
		}
		return err
	})
	if err != nil && cmd.Context().Err() == nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return err
}

func (o *options) explain(evidence *paste.Evidence) report.Why {
	snapshot, next := server.Explain(evidence, time.Now())
	why := report.Why{ShowsAMoment: evidence.ShowsAMoment(), Read: evidence.Kinds(), Next: next, EarlierErrors: evidence.EarlierErrors}
	why.Answer = present.NewAnswer(redact.Apply(redact.Wrapped{Level: o.level()}, snapshot), o.limits, timeline.Contention{}, timeline.Blame{})
	for _, e := range evidence.Errors {
		t := diagnose.Traced{Failure: failureOf(e, time.Local, time.Now()), Certainty: model.Certainty{Reason: reason.ErrorAlone}}
		why.Errors = append(why.Errors, t)
	}
	return why
}

func failureOf(e paste.Error, zone *time.Location, latest time.Time) model.Failure {
	return redact.Apply(redact.Passwords, model.Failure{Code: e.Code, At: e.Stamp.In(zone, latest), Statement: e.Statement})
}

// maskStatements keeps only the verb and the table, since a log can have its values without quotes.
func (o *options) maskStatements(traced []diagnose.Traced) {
	for i := range traced {
		if st := sqltext.Parse(string(traced[i].Statement), true); o.redact && st.Text != "" {
			kept := st.Verb
			if len(st.Tables) > 0 {
				kept += " " + st.Tables[0].Name.Name
			}
			traced[i].Statement = model.SQL(kept + " …")
		}
	}
}

func (o *options) showEvidence(cmd *cobra.Command, why report.Why) error {
	memory := &recording.Memory{}
	for _, entry := range new(recording.Splitter).Split(why.Answer.Snapshot) {
		memory.Add(entry)
	}
	news := make(chan source.Status, 1)
	news <- source.Status{}
	screen := tui.Options{Timeline: memory, News: news, Explainer: noServer{}, Limits: o.limits, Redact: o.redact, Label: "read: " + strings.Join(why.Read, ", ")}
	if err := tui.Run(cmd.Context(), screen); err != nil {
		return err
	}
	_, err := io.WriteString(cmd.OutOrStdout(), why.Rest(textWidth(cmd)))
	return err
}

// noServer has nothing to add to a paste.
type noServer struct{}

func (noServer) Details(_ context.Context, target model.Target) model.Details {
	return model.Details{Session: target.Session.ID}
}

func (noServer) Explain(_ context.Context, target model.Target) model.Plan {
	return model.Plan{Session: target.Session.ID, Statement: target.Session.Latest(), Refusal: reason.PlanNeedsServer}
}
