package lab

import (
	"context"
	"fmt"
	"strings"
	"time"
)

// State describes all that one test can leave on a server and that the next would notice. The shop schema is left aside.
func (s *Server) State() (string, error) {
	st := &Stage{Server: s}
	strangers := "user NOT IN ('root', 'event_scheduler') OR user = 'root' AND id <> CONNECTION_ID() AND command <> 'Sleep'"
	for deadline := time.Now().Add(time.Second); st.Connections(strangers) > 0 && time.Now().Before(deadline); {
		time.Sleep(10 * time.Millisecond)
	}
	variables := st.Pairs("SHOW GLOBAL VARIABLES")
	delete(variables, "gtid_executed")
	state := fmt.Sprint(
		variables, st.Count("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'"),
		st.Connections(strangers), s.process.Process.Pid, strings.Contains(st.Status(), "LATEST DETECTED DEADLOCK"),
		st.Pairs("SELECT user, host FROM mysql.user"),
		st.Pairs("SELECT plugin_name, plugin_status FROM information_schema.plugins"),
		st.Pairs("SELECT schema_name, '' FROM information_schema.schemata WHERE schema_name <> 'shop'"),
		st.Pairs("SELECT name, enabled FROM performance_schema.setup_consumers"),
		st.Pairs("SELECT name, enabled FROM performance_schema.setup_instruments WHERE name LIKE 'wait/lock/%'"),
	)
	return state, st.Err
}

// Clear removes the lab's schema, and its accounts, whose grants a test may have changed. It fails where a lock has been left behind.
func (s *Server) Clear() error {
	const patience = 5 * time.Second
	ctx, stop := context.WithTimeout(context.Background(), patience)
	defer stop()
	s.hasAccounts = false
	if _, err := s.DB.ExecContext(ctx, "DROP DATABASE IF EXISTS shop"); err != nil {
		return err
	}
	return s.Exec("DROP USER IF EXISTS app, batch, deploy, report, backup, dba, shop")
}
