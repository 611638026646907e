package source_test

import (
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"locktop/internal/connect"
	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
	servers "locktop/internal/server"
	"locktop/model"
	"locktop/source"
)

func TestMain(m *testing.M) { os.Exit(labtest.Share(m)) }

// open gives readings and kills all the time that they need, since other tests share the machine.
func open(t *testing.T, settings connect.Settings) source.Live {
	t.Helper()
	return openWithKillSlack(t, settings, time.Minute)
}

// openWithKillSlack needs none for a kill that is meant to outlast its watch.
func openWithKillSlack(t *testing.T, settings connect.Settings, slack time.Duration) source.Live {
	t.Helper()
	l := labtest.Link(t, settings)
	l.Slack, l.KillSlack = time.Minute, slack
	lab.RefreshTrx()
	return servers.SourceOf(l)
}

// openWithTimeLimits is for the tests of those limits.
func openWithTimeLimits(t *testing.T, settings connect.Settings) source.Live {
	t.Helper()
	l := labtest.Link(t, settings)
	l.KillSlack = time.Minute
	return servers.SourceOf(l)
}

func look(t *testing.T, live source.Source) *diagnose.Graph {
	t.Helper()
	snapshot, err := live.Snapshot(t.Context())
	labtest.Check(t, err)
	return diagnose.Analyze(snapshot, model.DefaultLimits())
}

func dump(g *diagnose.Graph) string {
	s := *g.Snapshot
	s.Sessions, s.Waits, s.Deadlocks = s.Sessions[:min(len(s.Sessions), 6)], s.Waits[:min(len(s.Waits), 5)], nil
	text, _ := json.Marshal(s)
	return string(text) + "\n" + present.Text(present.Notices(&s, 999))
}

// eventually polls until a reading passes.
func eventually(t *testing.T, live source.Source, check func(*diagnose.Graph) error) *diagnose.Graph {
	t.Helper()
	for try := 0; ; try++ {
		lab.RefreshTrx()
		g := look(t, live)
		err := check(g)
		if err == nil {
			return g
		}
		if try == 40 {
			t.Fatalf("%v\n%s", err, dump(g))
		}
	}
}

// always fails unless every one of several readings passes.
func always(t *testing.T, live source.Source, check func(*diagnose.Graph) error) (g *diagnose.Graph) {
	t.Helper()
	for range 3 {
		lab.RefreshTrx()
		g = look(t, live)
		if err := check(g); err != nil {
			t.Fatalf("%v\n%s", err, dump(g))
		}
	}
	return g
}

// awaitTruth wants the waits right in every reading. Only the findings may take
// a while, because some need an incident to be a second old.
func awaitTruth(t *testing.T, live source.Source, truth lab.Truth) *diagnose.Graph {
	t.Helper()
	waits := truth
	waits.Codes = nil
	eventually(t, live, func(g *diagnose.Graph) error {
		if err := waits.Compare(g, false); err != nil {
			t.Fatalf("%v\n%s", err, dump(g))
		}
		return truth.Compare(g, false)
	})
	return always(t, live, func(g *diagnose.Graph) error { return truth.Compare(g, false) })
}

func inferred(g *diagnose.Graph) bool {
	return slices.ContainsFunc(g.Snapshot.Waits, func(w model.Wait) bool { return w.Inferred() })
}

// keepsItsPromise carries out the first fix, after which exactly as many as it said must stop waiting.
func keepsItsPromise(t *testing.T, stage *lab.Stage, live source.Killer, g *diagnose.Graph) {
	t.Helper()
	fixes := g.Fixes()
	if len(fixes) == 0 {
		t.Fatalf("there is no fix:\n%s", dump(g))
	}
	fix := fixes[0]
	if fix.KillMode() == "" {
		if !fix.Inferred() && g.Roots[0].Cause.Code != "prepared-xa" {
			t.Errorf("the first fix is %+v", fix)
		}
		return
	}
	var waiters []string
	for _, w := range g.Snapshot.Waits {
		waiters = append(waiters, w.Waiter)
	}
	for _, id := range fix.Targets {
		if outcome, detail := killOne(t, live, g.Target(id), fix.KillMode()); outcome == model.Refused {
			t.Fatalf("%+v is refused: %s", fix, detail)
		}
	}
	if freed := stage.Drain(waiters, fix.Targets, fix.Frees); freed != fix.Frees {
		t.Errorf("%+v freed %d:\n%s", fix, freed, dump(g))
	}
}

// suite stages every incident. Only those in guessed may need inference.
func suite(t *testing.T, server *lab.Server, settings connect.Settings, guessed []string, only ...string) {
	live := open(t, settings)
	for _, incident := range lab.Incidents {
		if len(only) > 0 && !slices.Contains(only, incident.Name) {
			continue
		}
		t.Run(incident.Name, func(t *testing.T) {
			stage, truth := labtest.Play(t, server, incident.Name)
			live := live
			if incident.Name == "foreign-key" { // whose constraint is newer than the catalog that has been read
				live = open(t, settings)
			}
			if settings.User != server.Settings().User { // with no privilege on a table, its key's columns have no names
				truth.Key = ""
			}
			g := awaitTruth(t, live, truth)
			if want := slices.Contains(guessed, incident.Name); inferred(g) != want {
				t.Errorf("marked as inferred: %t, want %t\n%s", !want, want, dump(g))
			}
			if incident.Name == "chain" && len(present.Tree(g, present.View{}).Items) > 5 {
				t.Errorf("the queues do not fold:\n%s", dump(g))
			}
			if len(g.Roots) != len(truth.Roots) {
				t.Errorf("%d roots, want %d\n%s", len(g.Roots), len(truth.Roots), dump(g))
			}
			if settings.User == server.Settings().User && slices.Contains(labtest.Families(), server.Version) {
				roundTrip(t, server, truth, g)
			}
			keepsItsPromise(t, stage, live, g)
		})
	}
	always(t, live, func(g *diagnose.Graph) error {
		if len(g.Snapshot.Waits) > 0 || g.Snapshot.Blind(model.SectionWaits, model.SectionMetadata) != nil {
			return errors.New("the quiet server does not read as quiet")
		}
		return nil
	})
}

var (
	// No server lists who holds up a flush or a MyISAM table.
	alwaysGuessed = []string{"myisam", "stuck-flush"}
	metadata      = []string{"chain", "ddl-queue", "ddl-alone", "drop-database", "lock-tables", "global-read-lock", "backup-lock", "flushed-table", "read-only-switch", "dump", "cut-over"}
)

func TestIncidents(t *testing.T) {
	labtest.Each(t, lab.Versions, nil, func(t *testing.T, server *lab.Server) {
		guessed := alwaysGuessed
		switch server.Version {
		case "5.7":
			guessed = slices.Concat(alwaysGuessed, metadata)
		case lab.MariaDB:
			labtest.Check(t, server.Exec("INSTALL SONAME 'metadata_lock_info'"))
			guessed = slices.Concat(alwaysGuessed, []string{"chain", "ddl-queue", "read-only-switch"})
		}
		// 8.0 and 8.4 differ little here, so one of them stands for the account that has only the README's grants.
		if server.Version != "8.0" || labtest.Full() {
			suite(t, server, server.Settings(), guessed)
		}
		if server.Version == "8.0" || labtest.Full() {
			settings, err := server.Watcher()
			labtest.Check(t, err)
			stop := neverWaits(t, server)
			suite(t, server, settings, guessed)
			stop()
		}
	})
}

func TestIncidentsWithTheMetadataInstrumentOn(t *testing.T) {
	options := []string{"--performance-schema=ON", "--performance-schema-instrument=wait/lock/metadata/sql/mdl=ON",
		"--performance-schema-consumer-events-statements-current=ON", "--performance-schema-consumer-events-statements-history=ON"}
	labtest.Each(t, []string{"5.7", lab.MariaDB}, options, func(t *testing.T, server *lab.Server) {
		guessed := alwaysGuessed
		if server.Version == lab.MariaDB { // which lists an upgraded lock in its first mode
			guessed = slices.Concat(guessed, []string{"lock-tables"})
		}
		suite(t, server, server.Settings(), guessed, slices.Concat(metadata, alwaysGuessed, []string{"named-lock"})...)
	})
}

func TestIncidentsWithPerformanceSchemaOff(t *testing.T) {
	labtest.Each(t, []string{"8.4", lab.MariaDB}, []string{"--performance-schema=OFF"}, func(t *testing.T, server *lab.Server) {
		guessed := slices.Concat(alwaysGuessed, metadata)
		if server.Version != lab.MariaDB {
			guessed = append(guessed, "hot-row")
		}
		suite(t, server, server.Settings(), guessed, "hot-row", "chain", "ddl-queue", "myisam", "stuck-flush", "named-lock")
	})
}

func TestIncidentsOnALiveTiDB(t *testing.T) {
	dsn := os.Getenv("LOCKTOP_TEST_TIDB_DSN")
	if dsn == "" {
		t.Skip("set LOCKTOP_TEST_TIDB_DSN to a throwaway cluster")
	}
	cluster, err := lab.Attach(dsn)
	labtest.Check(t, err)
	defer cluster.Stop()
	suite(t, cluster, cluster.Settings(), nil)
}

func inWords(findings ...diagnose.Finding) (text string) {
	for _, f := range findings {
		text += present.Summary(f) + " " + present.Say(f.Now) + " " + present.Advice(f.ForGood) + "\n"
	}
	return text
}
