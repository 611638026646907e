package lab

import (
	"fmt"
)

// StartGroup starts three members of a replication group on MySQL 8 or later. The first is the primary. The caller stops them.
func StartGroup(version string) (members []*Server, err error) {
	for n := 1; n <= 3 && err == nil; n++ {
		// The MYSQL stack talks through the server's own port. XCom would listen on every interface.
		member, failure := Start(version, fmt.Sprint("--server-id=", n), "--log-bin=binlog", "--sync-binlog=0", "--gtid-mode=ON", "--enforce-gtid-consistency=ON",
			"--report-host=127.0.0.1", "--relay-log=relay", "--plugin-load-add=group_replication.so", "--group-replication-start-on-boot=OFF",
			"--group-replication-group-name=aaaaaaaa-bbbb-cccc-dddd-eeeeeeeeeeee", "--group-replication-communication-stack=MYSQL",
			"--group-replication-message-cache-size=128M")
		if err = failure; err == nil {
			members = append(members, member)
			err = member.join(members[0])
		}
	}
	return members, err
}

func (s *Server) join(primary *Server) error {
	return s.Exec(
		fmt.Sprintf("SET GLOBAL group_replication_local_address = '127.0.0.1:%d', group_replication_group_seeds = '127.0.0.1:%d', "+
			"group_replication_bootstrap_group = %t", s.Port, primary.Port, s == primary),
		"CHANGE REPLICATION SOURCE TO SOURCE_USER = 'root' FOR CHANNEL 'group_replication_recovery'",
		"START GROUP_REPLICATION", "SET GLOBAL group_replication_bootstrap_group = OFF")
}
