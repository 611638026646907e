package source_test

import (
	"slices"
	"strings"
	"testing"

	"locktop/internal/doctor"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/present"
)

// Each fix is followed to the letter, from an account with no grants on a server as it comes, until nothing is hidden.
func TestDoctorsFixesWork(t *testing.T) {
	t.Parallel()
	for _, version := range labtest.Families() {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			server := labtest.Start(t, version, "--max-connections=50") // one that no other test has sent a prepared statement
			labtest.Check(t, server.Exec("CREATE USER nurse", "GRANT SELECT ON elsewhere.* TO nurse",
				"GRANT SELECT ON performance_schema.events_statements_history TO nurse", "SET GLOBAL innodb_monitor_disable = 'lock_timeouts'"))
			var told []string
			for round := 0; ; round++ {
				failed := failedChecks(t, server)
				if len(failed) == 0 {
					break
				}
				if round == 3 {
					t.Fatalf("still hidden: %+v", failed)
				}
				var options []string
				for _, check := range failed {
					told = append(told, check.Name)
					for fix := range strings.SplitSeq(present.Say(check.Fix), "\n") {
						if check.Restart {
							options = append(options, "--"+strings.ReplaceAll(fix, "'", ""))
						} else if !strings.HasSuffix(fix, ".") { // a sentence says how to undo it
							labtest.Check(t, server.Exec(fix))
						}
					}
				}
				if options != nil {
					labtest.Check(t, server.RestartWith(options...))
				}
			}
			want := []string{"process-privilege", "performance-schema-privilege", "table-privilege", "kill-privilege", "history-length", "statement-length", "all-deadlocks"}
			if version == lab.MariaDB {
				want = append(want, "performance-schema", "statement-history")
			}
			if !server.IsMySQL8() {
				want = append(want, "metadata-locks")
			}
			for _, name := range want {
				if !slices.Contains(told, name) {
					t.Errorf("%s was never among %v", name, told)
				}
			}
		})
	}
}

// failedChecks asks beside an application that has tags. It fails the test if doctor sends anything but reads.
func failedChecks(t *testing.T, server *lab.Server) []doctor.Check {
	stage := server.NewStage()
	defer func() { labtest.Check(t, stage.Close()) }()
	stage.Connect("app").Block("SELECT " + strings.Repeat("1, ", 400) + "SLEEP(60) /*file='a.py%3A1'*/")
	proxy, settings := labtest.Proxy(t, server)
	settings.User = "nurse"
	checks, err := open(t, settings).Doctor(t.Context())
	labtest.Check(t, err)
	for _, statement := range proxy.Statements() {
		verb := strings.Fields(strings.ToUpper(strings.TrimPrefix(statement, "/* locktop */")))
		if verb[0] != "SELECT" && verb[0] != "SHOW" && verb[0] != "USE" && (verb[0] != "SET" || verb[1] == "GLOBAL") {
			t.Errorf("doctor sent %s", statement)
		}
	}
	failed := slices.DeleteFunc(checks, func(check doctor.Check) bool { return check.OK })
	// Without the grants, nobody else's statements show.
	if len(failed) > 1 {
		failed = slices.DeleteFunc(failed, func(check doctor.Check) bool { return check.Name == "tags" })
	}
	return failed
}
