package source_test

import (
	"cmp"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/doctor"
	"locktop/internal/lab"
	"locktop/internal/lab/labtest"
	"locktop/internal/link"
	"locktop/internal/present"
	"locktop/internal/server"
	"locktop/model"
)

func TestAGroupsMemberAnswersWhileItsApplierIsBlocked(t *testing.T) {
	t.Parallel()
	labtest.Require(t, "8.4")
	members, err := lab.StartGroup("8.4")
	for _, member := range members {
		t.Cleanup(member.Stop)
	}
	labtest.Check(t, err)
	primary, secondary := members[0], members[1]
	upstream := primary.NewStageOf([]string{"CREATE DATABASE shop", "CREATE TABLE shop.stock (id INT PRIMARY KEY, qty INT)", "INSERT INTO shop.stock VALUES (1, 0)"})
	upstream.Until("the group", func() bool {
		return upstream.Count("SELECT COUNT(*) FROM performance_schema.replication_group_members WHERE member_state = 'ONLINE'") == 3
	})
	downstream := secondary.Follower(upstream)
	if found, _, err := opened(t, primary).Replicas(t.Context()); err != nil || len(found) != 2 {
		t.Errorf("its members are %q: %v", found, err)
	}
	for _, level := range []string{"EVENTUAL", "BEFORE_ON_PRIMARY_FAILOVER", "BEFORE", "AFTER", "BEFORE_AND_AFTER"} {
		holder := downstream.Connect("report", "SET group_replication_consistency = 'BEFORE'", "BEGIN", "SELECT * FROM stock")
		upstream.Do("ALTER TABLE shop.stock COMMENT '" + level + "'")
		downstream.Until("the applier to wait", func() bool { return downstream.Connections(lab.WaitsAboveInnoDB) > 0 })
		downstream.Do("SET GLOBAL group_replication_consistency = '" + level + "'")
		live := opened(t, secondary)
		downstream.Do("SET GLOBAL group_replication_consistency = 'EVENTUAL'")
		g := look(t, live)
		if role := present.Role(g.Snapshot.Replication); len(g.Roots) != 1 || g.Roots[0].ID != holder.ID || role != "secondary" || g.Snapshot.Replication.Replica {
			t.Fatalf("under %s, a %s has the roots %+v", level, role, g.Roots)
		}
		kill(t, live, g.Target(holder.ID), model.KillConnection, model.Gone, "")
	}
	if role := present.Role(look(t, opened(t, primary)).Snapshot.Replication); role != "primary" {
		t.Errorf("the first is a %s", role)
	}
	labtest.Check(t, cmp.Or(downstream.Err, upstream.Err))
}

func opened(t *testing.T, on *lab.Server) *server.Server {
	t.Helper()
	s, err := server.Open(t.Context(), on.Settings())
	labtest.Check(t, err)
	t.Cleanup(func() { s.Close() })
	return s
}

func TestTheReadmesGrantsRunAsPrinted(t *testing.T) {
	readme, err := os.ReadFile("../README.md")
	labtest.Check(t, err)
	grants := regexp.MustCompile(`(?m)^(GRANT .*);(?: +-- (.*))?$`).FindAllStringSubmatch(string(readme), -1)
	labtest.Each(t, lab.Versions, nil, func(t *testing.T, on *lab.Server) {
		stage, settings := labtest.Stage(t, on), on.Settings()
		stage.Do("DROP USER IF EXISTS dba", "CREATE USER dba")
		settings.User = "dba"
		holder := stage.Connect("app", "BEGIN", lab.Sell)
		stage.Waiter("app", lab.Sell)
		refusal := func() (said string) {
			stage.Until("the holder to stand", func() bool {
				s := look(t, open(t, settings)).Session(holder.ID)
				said = present.Say(s.KillRefusal)
				return s.Time.Least() >= 1
			})
			return said
		}
		own := cmp.Or(map[string]string{"5.7": "MySQL 5.7", lab.MariaDB: "MariaDB"}[on.Version], "MySQL 8 and later")
		for _, grant := range grants {
			if grant[2] == own {
				labtest.Contains(t, refusal(), "will refuse this kill", strings.TrimSuffix(grant[1], " TO 'dba'@'%'"))
			}
			if grant[2] == own || grant[2] == "" {
				stage.Do(grant[1])
			}
		}
		if said := refusal(); strings.Contains(said, "SYSTEM_USER") != on.IsMySQL8() || strings.Contains(said, "will refuse") {
			t.Error(said)
		}
		live := open(t, settings)
		kill(t, live, seen(t, live, holder), model.KillConnection, model.Gone, "")
		stage.Do("DROP USER dba")
	})
}

func TestAdviceFitsAManagedServer(t *testing.T) {
	t.Parallel()
	on := labtest.Start(t, "8.4")
	labtest.Check(t, on.Exec("CREATE USER master", "GRANT PROCESS, REPLICATION CLIENT, REPLICATION SLAVE ON *.* TO master"))
	proxy, settings := labtest.Proxy(t, on)
	settings.User = "master"
	for variable, want := range map[string][]string{
		"'basedir', '/rdsdbbin/mysql-8.4/'": {"parameter group, set innodb_print_all_deadlocks=1", "EXECUTE ON PROCEDURE mysql.rds_kill TO"},
		"'aurora_version', '3.05.2'":        {"parameter group", "mysql.rds_kill_query"},
		"'version', '8.4.2-azure'":          {"server parameters, set innodb_print_all_deadlocks=ON", "EXECUTE ON PROCEDURE mysql.az_kill TO"},
		"'version', '8.4.2-google'":         {"database flags, set innodb_print_all_deadlocks=on", "CONNECTION_ADMIN"},
	} {
		proxy.Rewrite(func(statement string) string {
			if strings.Contains(statement, "SHOW VARIABLES") {
				return "SELECT * FROM (SELECT * FROM performance_schema.session_variables UNION ALL SELECT " + variable + ") v (variable_name, value)"
			}
			return strings.ReplaceAll(statement, "information_schema.replica_host_status", "(SELECT 'db-2' AS server_id, '' AS session_id) v")
		})
		s, err := server.Open(t.Context(), settings)
		labtest.Check(t, err)
		checks, err := s.Doctor(t.Context())
		labtest.Check(t, err)
		var fixes []string
		for _, check := range slices.DeleteFunc(checks, func(c doctor.Check) bool { return c.OK }) {
			fixes = append(fixes, present.Say(check.Fix))
		}
		labtest.Contains(t, strings.Join(fixes, "\n"), want...)
		labtest.Lacks(t, strings.Join(fixes, "\n"), "SET GLOBAL", "SUPER", "option file")
		if _, readers, err := s.Replicas(t.Context()); err != nil || (readers == 1) != strings.Contains(variable, "aurora") {
			t.Errorf("with %s, it has %d readers: %v", variable, readers, err)
		}
		s.Close()
	}
}

func TestAChangedRowIsAWaiterThatGaveUp(t *testing.T) {
	t.Parallel()
	on := labtest.Start(t, lab.MariaDB, "--performance-schema=ON", "--performance-schema-consumer-events-statements-current=ON",
		"--performance-schema-consumer-events-statements-history=ON", "--innodb-snapshot-isolation=ON")
	proxy, settings := labtest.Proxy(t, on)
	proxy.Rewrite(func(statement string) string {
		if strings.Contains(statement, "mysql_errno IN (1205") { // a slow server must not make the failure look older than the poll before
			time.Sleep(500 * time.Millisecond)
		}
		return statement
	})
	stage, live := labtest.Stage(t, on), open(t, settings)
	for first, fails := range map[string]bool{"SELECT * FROM orders": true, "DO 0": false} { // the second is as the error's meaning advises
		holder, waiter := stage.Connect("app", "BEGIN", lab.Sell), stage.Connect("app", "BEGIN", first)
		waiter.Block(lab.Sell)
		stage.Until("the wait to show, with its holder", func() bool {
			waits := look(t, live).Snapshot.Waits
			return len(waits) == 1 && waits[0].Certainty.IsSure() && slices.Equal(waits[0].Blockers, []string{holder.ID})
		})
		holder.Run("COMMIT")
		if err := waiter.Result(); (link.Number(err) == model.Changed) != fails {
			t.Errorf("after %s: %v", first, err)
		}
		stage.Until("the history to have it", func() bool {
			return !fails || stage.Count("SELECT COUNT(*) FROM performance_schema.events_statements_history WHERE mysql_errno = 1020") > 0
		})
		if gaveUp := look(t, live).Snapshot.GaveUp; (len(gaveUp) == 1 && gaveUp[0].Behind == holder.ID) != fails {
			t.Errorf("after %s: %+v", first, gaveUp)
		}
		waiter.Run("ROLLBACK")
	}
}
