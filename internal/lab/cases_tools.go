package lab

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"locktop/internal/remedy"
)

// archive comes first in a dump, and is larger than all the buffers on its way.
var archive = []string{"CREATE TABLE shop.archive (id INT PRIMARY KEY, body TEXT)", "INSERT INTO shop.archive SELECT n, REPEAT('x', 16000) FROM " + Numbers(3)}

const (
	readArchive  = "SELECT id FROM archive WHERE id = 1"
	alterArchive = "ALTER TABLE archive ADD note INT"
)

// traffic is three connections that send some statements over and over.
func (st *Stage) traffic(statements ...string) {
	for range 3 {
		st.loop(20*time.Millisecond, func() []string { return statements })
	}
}

// Stalled counts the connections that have waited above InnoDB for so many seconds.
func (st *Stage) Stalled(seconds int) int {
	return st.Connections(fmt.Sprintf("user = 'app' AND time >= %d AND %s", seconds, WaitsAboveInnoDB))
}

func (st *Stage) untilStalled() {
	st.Until("the traffic to wait", func() bool { return st.Stalled(0) >= 3 })
}

// flows fails if the traffic stalls within some seconds.
func (st *Stage) flows(seconds, longestWait int) {
	for end := time.Now().Add(time.Duration(seconds) * time.Second); st.Err == nil && time.Now().Before(end); time.Sleep(200 * time.Millisecond) {
		if st.Stalled(longestWait+1) > 0 {
			st.Err = errors.New("the traffic has stalled")
		}
	}
}

// Holds fails if the traffic is stalled, or stalls again, in the seconds after a fix.
func (st *Stage) Holds(seconds int) {
	const toSettle = 5 * time.Second // a migration's own cut-over takes a second or two
	for end := time.Now().Add(toSettle); st.Stalled(1) > 0 && time.Now().Before(end); {
		time.Sleep(100 * time.Millisecond)
	}
	st.flows(seconds, 1)
}

// DumpArchive returns once a dump of the shop is in its first table.
func (st *Stage) DumpArchive(options ...string) *Running {
	dump := st.Launch(Dump, append(options, "shop")...)
	st.Until("the dump to reach its first table", func() bool { return st.Connections("info LIKE 'SELECT /*!40001%archive%'") > 0 })
	return dump
}

// WithArchive adds the table that DumpArchive needs.
func (st *Stage) WithArchive() { st.Do(archive...) }

func dumpBesideWrites(options ...string) func(*Stage) {
	return func(st *Stage) {
		// A pool's connection has run more than the history keeps, so nothing there shows that it holds no lock.
		st.Connect("app", slices.Repeat([]string{readOrder}, 12)...)
		st.traffic(Sell)
		st.DumpArchive(options...)
		st.untilStalled()
	}
}

func dumpInASnapshot(st *Stage, _ []string) {
	st.DumpArchive("--single-transaction")
	st.Script("A "+Sell, "A DELETE FROM archive WHERE id = 1")
}

func alterAfterTheDump(st *Stage, _ []string) {
	st.fail(st.DumpArchive("--single-transaction").Finish())
	st.Script("A "+alterArchive, "B "+readArchive)
}

func (st *Stage) fail(err error) { st.Err = errors.Join(st.Err, err) }

func (st *Stage) alterOnline(options ...string) {
	st.Connect("report", "BEGIN", readOrder)
	st.traffic(readOrder)
	st.Launch(Percona, append(options, "--execute", "--alter=ADD note TEXT")...)
}

var toolCases = []Case{{
	Name: "dump-locks-tables", On: []string{"8.4", "5.7", "8.0", "9", MariaDB}, Tool: Dump, Schema: archive, Reported: dumpBesideWrites(),
	Code: "dump", Says: says("against writes"), Never: says("snapshot", "DDL"), Fix: "loses its backup",
	Remedies: advises(remedy.Snapshot), Mended: dumpInASnapshot,
}, {
	Name: "dump-locks-the-server", On: everywhere, Tool: Dump, Schema: archive, Reported: dumpBesideWrites("--lock-all-tables"),
	Code: "dump", Says: says("global read lock"), Fix: "loses its backup", Remedies: advises(remedy.Snapshot), Mended: dumpInASnapshot,
}, {
	Name: "dump-and-alter", On: []string{MariaDB, "5.7", "8.0", "8.4", "9"}, Tool: Dump, Schema: archive,
	Reported: func(st *Stage) {
		st.DumpArchive("--single-transaction")
		st.Connect("app").Block(alterArchive)
	},
	Code: "dump", Says: says("loses that backup"), Fix: "Cancel the ALTER", Remedies: advises(remedy.AfterBackup), Mended: alterAfterTheDump,
}, {
	Name: "dump-alter-and-readers", On: []string{"8.4", "5.7", "8.0", "9", MariaDB}, Tool: Dump, Schema: archive,
	Reported: func(st *Stage) {
		st.traffic(readArchive)
		st.DumpArchive("--single-transaction")
		st.Connect("deploy").Start(alterArchive)
		st.untilStalled()
	},
	Code: "dump", Fix: "Cancel the ALTER", Remedies: advises(remedy.AfterBackup),
}, {
	Name: "mydumper-flushes", On: onMySQL, Tool: Mydumper,
	Reported: func(st *Stage) {
		st.Connect("report").Block(longQuery)
		st.traffic(readOrder, Sell)
		st.Launch(Mydumper, "--database=shop")
		st.untilStalled()
	},
	Code: "stuck-flush", Never: says("single-transaction"), Fix: "Cancel the SELECT", Remedies: advises(remedy.QueryGuard),
	Mended: func(st *Stage, _ []string) {
		st.Connect("report").Block(longQuery)
		st.traffic(readOrder, Sell)
		time.Sleep(7 * time.Second)
		st.Launch(Mydumper, "--database=shop", "--long-query-guard", "5")
		st.flows(3, 0)
	},
}, {
	Name: "mariabackup", On: []string{MariaDB}, Tool: Mariabackup,
	Reported: func(st *Stage) {
		st.Pooled(8)
		st.traffic("BEGIN", Sell, "COMMIT")
		time.Sleep(2 * time.Second) // so that the pool has been idle for longer than the backup
		backup := st.Launch(Mariabackup, "--backup")
		st.Until("a commit to wait", func() bool { return st.Stalled(0) > 0 })
		if st.Err == nil {
			st.Err = backup.freeze()
		}
	},
	Code: "backup-lock", Says: says("backup stage"), Never: says("global read lock", "DDL"), Fix: "Wait for the backup", Remedies: advises(remedy.BackUpReplica),
}, {
	Name: "percona-triggers", On: []string{"5.7", "8.0", MariaDB}, Tool: Percona,
	Reported: func(st *Stage) {
		st.alterOnline()
		st.untilStalled()
	},
	Code: "ddl-queue", Also: true, Says: says("pt-online-schema-change"), Never: says("Cancel the"), Fix: "Kill ", Remedies: advises(remedy.PerconaLimit),
	Mended: func(st *Stage, _ []string) {
		st.alterOnline("--set-vars", "lock_wait_timeout=1")
		st.untilStalled()
		st.flows(5, 2)
	},
}, {
	Name: "ghost-cuts-over", On: []string{"5.7", "8.0"}, Tool: Ghost,
	Reported: func(st *Stage) {
		st.Connect("report", "BEGIN", readOrder)
		st.traffic(readOrder)
		st.Launch(Ghost, "--execute", "--database=shop", "--table=orders", "--alter=ADD note TEXT")
		st.untilStalled()
	},
	Code: "ddl-queue", Also: true, Says: says("gh-ost"), Fix: "Kill ", Remedies: advises(remedy.QuietCutOver),
}}
