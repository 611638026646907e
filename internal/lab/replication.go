package lab

import (
	"fmt"
	"strconv"
)

// SourceOptions start a server that a replica can follow.
var SourceOptions = []string{"--server-id=1", "--log-bin=binlog", "--binlog-format=ROW", "--sync-binlog=0"}

// ReplicaOptions give a replica four workers that commit in the source's order.
func ReplicaOptions(version string) []string {
	options := []string{"--server-id=2", "--log-bin=binlog", "--sync-binlog=0", "--relay-log=relay", "--report-host=127.0.0.1"}
	switch version {
	case MariaDB:
		return append(options, "--slave-parallel-threads=4", "--slave-parallel-mode=aggressive")
	case "5.7":
		return append(options, "--log-slave-updates", "--slave-parallel-workers=4", "--slave-parallel-type=LOGICAL_CLOCK", "--slave-preserve-commit-order=ON")
	}
	return append(options, "--replica-parallel-workers=4")
}

// Replicate makes the server follow a source that has logged nothing yet.
func (s *Server) Replicate(source *Server) error {
	if s.IsMySQL8() {
		return s.Exec(fmt.Sprintf("CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1', SOURCE_PORT = %d, SOURCE_USER = 'root'", source.Port), "START REPLICA")
	}
	return s.Exec(fmt.Sprintf("CHANGE MASTER TO MASTER_HOST = '127.0.0.1', MASTER_PORT = %d, MASTER_USER = 'root'", source.Port), "START SLAVE")
}

// Follower is a stage on a replica, whose schema and accounts arrive from the source's stage.
func (s *Server) Follower(source *Stage) *Stage {
	source.Do("CREATE TABLE shop.arrived (id INT PRIMARY KEY)")
	s.hasAccounts = true
	st := s.NewStageOf(nil)
	st.Until("the schema to arrive", func() bool {
		return st.Count("SELECT COUNT(*) FROM information_schema.tables WHERE table_name = 'arrived'") > 0
	})
	return st
}

// SemiSync makes every commit wait for a replica's acknowledgement, and returns the statement that undoes that.
func (st *Stage) SemiSync() (off string) {
	name := "rpl_semi_sync_master"
	if st.IsMySQL8() {
		name = "rpl_semi_sync_source"
		st.Do("INSTALL PLUGIN " + name + " SONAME 'semisync_source.so'")
	} else if st.Version != MariaDB {
		st.Do("INSTALL PLUGIN " + name + " SONAME 'semisync_master.so'")
	}
	off = "SET GLOBAL " + name + "_enabled = OFF"
	st.Do("SET GLOBAL "+name+"_timeout = 3600000", "SET GLOBAL "+name+"_enabled = ON")
	if st.Version == MariaDB { // whose default is to release the locks first
		st.Do("SET GLOBAL " + name + "_wait_point = AFTER_SYNC")
	}
	return off
}

// GaleraOptions start MariaDB as a cluster of one node.
func GaleraOptions() ([]string, error) {
	port, err := FreePort()
	address := "127.0.0.1:" + strconv.Itoa(port)
	return []string{
		"--wsrep-on=ON", "--wsrep-provider=" + galeraLibrary(), "--wsrep-cluster-address=gcomm://", "--wsrep-node-address=" + address,
		"--wsrep-provider-options=gmcast.listen_addr=tcp://" + address + ";gcache.size=4M", "--binlog-format=ROW", "--innodb-autoinc-lock-mode=2",
	}, err
}
