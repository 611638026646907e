package resolve

import (
	"slices"
	"testing"
	"time"

	"locktop/internal/innodb"
	"locktop/internal/lockmode"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// read resolves the facts of a MySQL 8.4 that has nothing else to say.
func read(threads []facts.Thread, locks ...facts.MetadataLock) *model.Snapshot {
	f := facts.New(facts.Server{Server: model.Server{Flavor: model.MySQL}, PerformanceSchema: true, Features: facts.Features{DataLocks: true, CheapTrx: true}}, time.Now())
	f.Threads.Put(fact.All, threads, nil)
	f.Instruments.Put(fact.All, []facts.Instruments{{Metadata: true, History: true}}, nil)
	f.MetadataLocks.Put(fact.All, locks, nil)
	f.InnoDBStatus.Put("0", []innodb.Status{{}}, nil)
	f.InnoDBTrx.Put("0", nil, nil)
	for _, t := range threads {
		f.Processlist.Put(t.Connection, []facts.Thread{t}, nil)
	}
	return Resolve(&Input{Facts: f, Final: true}).Snapshot
}

func TestAnyStateThatWaitsForALockIsAWait(t *testing.T) {
	for state, want := range map[string]model.Kind{
		"Waiting for table backup lock": model.KindBackup, "Waiting for acl cache lock": model.KindMetadata,
		"Waiting for column statistics lock": model.KindMetadata, "Waiting for spatial reference system lock": model.KindMetadata,
		"Waiting for table metadata lock": model.KindMetadata, "waiting for a lock": model.KindMetadata, "Waiting for lock": model.KindMetadata,
		"Waiting for handler commit": "", "System lock": "", "W": "",
	} {
		waits := read([]facts.Thread{{Connection: "7", Thread: "70", Command: "Query", State: state, Statement: "SELECT 1"}}).Waits
		if want == "" && len(waits) > 0 || want != "" && (len(waits) != 1 || waits[0].Lock.Kind != want) {
			t.Errorf("%s: %+v", state, waits)
		}
	}
}

func TestTheHolderOfAnUnheardOfLockIsFound(t *testing.T) {
	s := read([]facts.Thread{{Connection: "1", Thread: "10", Command: "Query"}, {Connection: "2", Thread: "20", Command: "Query", State: "Waiting for acl cache lock"}},
		facts.MetadataLock{Namespace: "ACL_CACHE", Mode: lockmode.Exclusive, Granted: true, Owner: "10"},
		facts.MetadataLock{Namespace: "ACL_CACHE", Mode: lockmode.Shared, Owner: "20"})
	if len(s.Waits) != 1 || !slices.Equal(s.Waits[0].Blockers, []string{"1"}) || s.Waits[0].Inferred() {
		t.Errorf("%+v", s.Waits)
	}
}
