package source_test

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/paste"
	servers "locktop/internal/server"
	"locktop/model"
)

// evidence is what people run. A server that lacks a table prints its error in that place.
var evidence = map[string]string{
	"processlist":  "SHOW FULL PROCESSLIST",
	"short list":   "SHOW PROCESSLIST",
	"status":       "SHOW ENGINE INNODB STATUS",
	"trx":          "SELECT * FROM information_schema.innodb_trx",
	"locks":        "SELECT * FROM performance_schema.data_locks LIMIT 500",
	"waits":        "SELECT * FROM performance_schema.data_lock_waits",
	"old locks":    "SELECT * FROM information_schema.innodb_locks",
	"old waits":    "SELECT * FROM information_schema.innodb_lock_waits",
	"metadata":     "SELECT * FROM performance_schema.metadata_locks",
	"owners":       "SELECT * FROM performance_schema.metadata_locks JOIN performance_schema.threads ON thread_id = owner_thread_id",
	"threads":      "SELECT thread_id, processlist_id FROM performance_schema.threads WHERE processlist_id > 0",
	"plugin":       "SELECT * FROM information_schema.metadata_lock_info",
	"sys waits":    "SELECT * FROM sys.innodb_lock_waits",
	"sys metadata": "SELECT * FROM sys.schema_table_lock_waits",
}

var together = [][]string{
	{"processlist", "status"}, {"processlist", "trx"}, {"short list", "metadata"}, {"processlist", "sys waits"}, {"processlist", "sys metadata"},
	{"trx", "locks", "waits", "old locks", "old waits"}, {"status", "locks"}, {"processlist", "threads", "metadata"}, {"processlist", "owners", "plugin"},
}

var everything = []string{"processlist", "status", "trx", "locks", "waits", "old locks", "old waits", "owners", "plugin"}

var printForms = []struct{ name, option, end string }{{"table", "--table", ";"}, {"vertical", "--table", `\G`}, {"tabs", "--batch", ";"}}

// capture has the server's own client print each kind of evidence.
func capture(t *testing.T, server *lab.Server, option, end string) map[string]string {
	t.Helper()
	const marker = "SELECT 'next'"
	names, script := slices.Sorted(maps.Keys(evidence)), ""
	for _, name := range names {
		script += evidence[name] + end + "\n" + marker + "\\G\n"
	}
	options := []string{option, "--force", "--unbuffered", "--default-character-set=utf8mb4"}
	if server.Version == "9" { // whose client otherwise refuses \G in a script
		options = append(options, "--commands")
	}
	output, _ := server.Output(lab.Client, script, options...) // some tables are missing
	parts := strings.Split(output, "*************************** 1. row ***************************\nnext: next\n")
	if len(parts) != len(names)+1 {
		t.Fatalf("the client printed:\n%s", output)
	}
	printed := map[string]string{}
	for i, name := range names {
		printed[name] = "mysql> " + evidence[name] + end + "\n" + parts[i]
	}
	return printed
}

// roundTrip demands of each paste of an incident its true root, or a doubt.
func roundTrip(t *testing.T, server *lab.Server, truth lab.Truth, live *diagnose.Graph) {
	t.Helper()
	if strings.HasSuffix(t.Name(), "/dump") {
		truth.Never = nil // only its program's name or its earlier statements show it for one
	}
	for i, form := range printForms {
		if !labtest.Full() && i != len(t.Name())%len(printForms) {
			continue
		}
		printed := capture(t, server, form.option, form.end)
		names := namesInPastes(printed["threads"], live)
		// Only IS_USED_LOCK knows a name's holder, where no table lists it.
		listsHolders := truth.Kind != model.KindNamed || strings.Contains(strings.ToLower(printed["owners"]+printed["plugin"]), "user l")
		sets := slices.Concat(together, [][]string{everything})
		for name := range printed {
			sets = append(sets, []string{name})
		}
		for _, set := range sets {
			var text string
			for _, name := range set {
				text += printed[name]
			}
			var found paste.Evidence
			labtest.Check(t, found.Read(strings.NewReader(text)))
			complete := slices.Equal(set, everything) && !inferred(live) && listsHolders
			if fault := judgePaste(&found, truth, len(live.Snapshot.Waits), names, complete); fault != "" {
				t.Errorf("%q as %s: %s", set, form.name, fault)
			}
		}
		if folder := os.Getenv("LOCKTOP_TEST_KEEP_PASTES"); folder != "" {
			for name, text := range printed {
				file := strings.NewReplacer("/", ".", " ", "-").Replace(t.Name() + "." + form.name + "." + name)
				labtest.Check(t, os.WriteFile(filepath.Join(folder, file), []byte(text), 0o644))
			}
		}
	}
}

// namesInPastes maps the names by which a paste may know a session to its connection.
func namesInPastes(threads string, live *diagnose.Graph) map[string]string {
	names := map[string]string{}
	for _, s := range live.Snapshot.Sessions {
		if s.Trx != nil {
			names["trx:"+s.Trx.ID] = s.ID
		}
	}
	for _, ids := range threadAndConnection.FindAllStringSubmatch(threads, -1) {
		names["thread:"+ids[1]] = ids[2]
	}
	return names
}

var threadAndConnection = regexp.MustCompile(`(\d+)(?:\t| +\| +|\nprocesslist_id: )(\d+)`)

// judgePaste returns what is wrong. Complete evidence must give the truth itself.
func judgePaste(found *paste.Evidence, truth lab.Truth, waiters int, names map[string]string, complete bool) string {
	if !found.ShowsAMoment() && !complete { // an empty result or the server's error, which the command refuses
		return ""
	}
	s, next := servers.Explain(found, time.Now())
	g := diagnose.Analyze(s, model.DefaultLimits())
	said := 0
	for _, w := range s.Waits {
		// Without the list of threads, nothing tells a client from one of MariaDB's own threads that tries for the lock.
		background := strings.HasPrefix(w.Waiter, "thread:") && names[w.Waiter] == ""
		if !background || slices.Contains(found.Tables[paste.MetadataLocks].Columns, "processlist_id") {
			said++
		}
	}
	if stands := truth.Blocked >= 0; stands && said > waiters {
		return fmt.Sprintf("%d are said to wait, but only %d do\n%s", said, waiters, dump(g))
	}
	isTrue := func(id string) bool {
		return slices.Contains(truth.Roots, id) || slices.Contains(truth.Roots, names[id]) || truth.Roots[0] == "trx:" && strings.HasPrefix(id, "trx:")
	}
	certain := false
	for _, root := range g.Roots {
		if root.Inferred() || root.ID == model.Unknown {
			continue
		}
		if certain = true; !isTrue(root.ID) && !slices.ContainsFunc(root.Cycle, isTrue) {
			return fmt.Sprintf("%s is blamed as certain, but the roots are %v\n%s", root.ID, truth.Roots, dump(g))
		}
	}
	truth.Codes, truth.Key = nil, ""
	switch {
	case complete && truth.Compare(g, false) != nil:
		return fmt.Sprintf("%v\n%s", truth.Compare(g, false), dump(g))
	case len(s.Waits) == 0 && (s.Blind() == nil || len(next) == 0):
		return "it reads as no locks\n" + dump(g)
	case !certain && len(s.Notices) == 0:
		return "it admits no doubt\n" + dump(g)
	}
	return ""
}

func TestAFolderOfPtStalk(t *testing.T) {
	if !labtest.Full() {
		t.Skip("pt-stalk takes many seconds, so only lab matrix runs it")
	}
	labtest.Each(t, labtest.Families(), nil, func(t *testing.T, server *lab.Server) {
		_, truth := labtest.Play(t, server, "hot-row")
		folder := t.TempDir()
		_, err := server.Output(lab.Stalk, "", "--no-stalk", "--mysql-only", "--iterations=1", "--run-time=2", "--sleep=0", "--disk-pct-free=0", "--dest="+folder)
		labtest.Check(t, err)
		files, err := paste.Files(folder)
		labtest.Check(t, err)
		var found paste.Evidence
		for _, file := range files {
			text, err := os.ReadFile(file)
			labtest.Check(t, errors.Join(err, found.Read(bytes.NewReader(text))))
		}
		if fault := judgePaste(&found, truth, truth.Blocked, nil, true); fault != "" {
			t.Error(fault)
		}
	})
}

// tiDBRoundTrip has the real client print the stand-in's tables.
func tiDBRoundTrip(t *testing.T, server *lab.Server, truth lab.Truth, live *diagnose.Graph) {
	t.Helper()
	const waits, transactions, processes = "data_lock_waits ORDER BY sql_digest IS NULL", "cluster_tidb_trx", "cluster_processlist"
	for i, tables := range [][]string{{waits, transactions, processes}, {waits, transactions}, {waits}, {transactions}, {processes}} {
		form := printForms[i%len(printForms)]
		text, err := server.Output(lab.Client, "SELECT * FROM tidb."+strings.Join(tables, form.end+" SELECT * FROM tidb.")+form.end, form.option)
		var found paste.Evidence
		if labtest.Check(t, errors.Join(err, found.Read(strings.NewReader(text)))); !found.IsOfTiDB() {
			t.Errorf("%v is not known for TiDB's", tables)
		}
		if fault := judgePaste(&found, truth, len(live.Snapshot.Waits), namesInPastes("", live), len(tables) > 1); fault != "" {
			t.Errorf("%v: %s", tables, fault)
		}
	}
}
