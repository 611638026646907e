package lab

import (
	"fmt"
	"os/exec"
	"slices"
	"strconv"
)

// Sysbench runs one of that program's workloads, with 32 threads on one table of 100 rows, until stop is called.
func (st *Stage) Sysbench(workload string) (pid int, stop func()) {
	options := []string{
		workload, "--db-driver=mysql", "--mysql-host=127.0.0.1", "--mysql-port=" + strconv.Itoa(st.Port),
		"--mysql-user=app", "--mysql-password=" + accountPassword, "--mysql-db=shop", "--table-size=100",
	}
	if st.Err == nil {
		st.Err = InstallPackages("sysbench")
	}
	if st.IsMySQL8() { // its client cannot log in otherwise, until the server has cached the password
		st.Connect("app")
	}
	if st.Err == nil {
		st.Err = Run("", "sysbench", append(slices.Clone(options), "prepare")...)
	}
	cmd := exec.Command("sysbench", append(options, "--threads=32", "--time=0", "--mysql-ignore-errors=1213,1062", "run")...)
	if st.Err == nil {
		st.Err = cmd.Start()
	}
	if st.Err != nil {
		return 0, func() {}
	}
	before := st.waits()
	st.Until("sysbench's threads to wait", func() bool { return st.waits() > before+100 })
	return cmd.Process.Pid, func() {
		_ = cmd.Process.Kill() // it may have ended
		_ = cmd.Wait()
	}
}

// ManyTables makes so many tables in a schema of their own, unless that is there, and opens each once.
func (st *Stage) ManyTables(n int) {
	if st.Count("SELECT COUNT(*) FROM information_schema.schemata WHERE schema_name = 'tenants'") > 0 {
		return
	}
	st.Do("CREATE DATABASE tenants", "SET GLOBAL innodb_file_per_table = OFF")
	for i := range n {
		st.Do(fmt.Sprintf("CREATE TABLE tenants.t%d (id INT PRIMARY KEY)", i), fmt.Sprintf("SELECT * FROM tenants.t%d", i))
	}
	st.Do("SET GLOBAL innodb_file_per_table = ON")
}

// Pooled opens so many connections that have run a few statements, and are now idle.
func (st *Stage) Pooled(n int) {
	for range n {
		// To settle each of thousands would read the whole processlist each time.
		st.Connect("app").runUnsettled("BEGIN", "SELECT d FROM digits WHERE d = 1", "COMMIT")
	}
}
