package resolve

import (
	"slices"
	"strings"
	"testing"
	"time"

	"locktop/internal/diagnose"
	"locktop/internal/innodb"
	"locktop/internal/lockmode"
	"locktop/internal/present"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// read resolves the facts of a MySQL 8.4 that has nothing else to say.
func read(threads []facts.Thread, locks ...facts.MetadataLock) *model.Snapshot {
	return Resolve(&Input{Facts: factsOf(threads, locks...), Final: true}).Snapshot
}

func factsOf(threads []facts.Thread, locks ...facts.MetadataLock) *facts.Facts {
	f := facts.New(facts.Server{Server: model.Server{Flavor: model.MySQL}, PerformanceSchema: true, Features: facts.Features{DataLocks: true, CheapTrx: true}}, time.Now())
	f.Threads.Put(fact.All, threads, nil)
	f.Instruments.Put(fact.All, []facts.Instruments{{Metadata: true, History: true}}, nil)
	f.MetadataLocks.Put(fact.All, locks, nil)
	f.InnoDBStatus.Put("0", []innodb.Status{{}}, nil)
	f.InnoDBTrx.Put("0", nil, nil)
	for _, t := range threads {
		f.Processlist.Put(t.Connection, []facts.Thread{t}, nil)
	}
	return f
}

func TestAWaiterThatWakesForAMomentStillWaits(t *testing.T) {
	const waiting = "Waiting for table metadata lock"
	thread := func(state string) []facts.Thread {
		return []facts.Thread{{Connection: "7", Thread: "70", Command: "Query", State: state, Statement: "DROP TABLE stock", Time: model.Clocked(3)}}
	}
	for _, c := range []struct {
		lastPoll, caught, again string
		waits                   int
	}{
		{waiting, "checking permissions", waiting, 1},
		{"starting", "Opening tables", waiting, 1},
		{waiting, "checking permissions", "closing tables", 0},
		{"starting", "Opening tables", "Opening tables", 0},
	} {
		memory := Resolve(&Input{Facts: factsOf(thread(c.lastPoll)), Final: true}).Memory
		f := factsOf(thread(c.caught))
		f.Threads.Put("7", thread(c.again), nil)
		f.Processlist.Put("7", thread(c.again), nil)
		if waits := Resolve(&Input{Facts: f, Memory: memory, Final: true}).Snapshot.Waits; len(waits) != c.waits {
			t.Errorf("%+v: %d waits", c, len(waits))
		}
	}
}

func TestAnyStateThatWaitsForALockIsAWait(t *testing.T) {
	for state, want := range map[string]model.Kind{
		"Waiting for table backup lock": model.KindBackup, "Waiting for acl cache lock": model.KindMetadata,
		"Waiting for column statistics lock": model.KindMetadata, "Waiting for spatial reference system lock": model.KindMetadata,
		"Waiting for table metadata lock": model.KindMetadata, "waiting for a lock": model.KindMetadata, "Waiting for lock": model.KindMetadata,
		"Waiting for binlog lock": model.KindBackup, "Waiting for query cache lock": "", "Waiting for flow control": "",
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

func TestAHolderThatOpensTablesMayItselfWait(t *testing.T) {
	for state, sure := range map[string]bool{"Opening tables": false, "executing": true} {
		s := read([]facts.Thread{
			{Connection: "1", Thread: "10", Command: "Query", State: state, Statement: "INSERT INTO shop.stock SELECT * FROM shop.orders"},
			{Connection: "2", Thread: "20", Command: "Query", State: "Waiting for table metadata lock", Statement: "LOCK TABLES shop.stock READ"}},
			facts.MetadataLock{Namespace: "TABLE", Schema: "shop", Name: "stock", Mode: lockmode.SharedWrite, Granted: true, Owner: "10"},
			facts.MetadataLock{Namespace: "TABLE", Schema: "shop", Name: "stock", Mode: lockmode.ReadOnly, Owner: "20"})
		if roots := diagnose.Analyze(s, model.DefaultLimits()).Roots; len(roots) != 1 || roots[0].ID != "1" || roots[0].Certainty.IsSure() != sure {
			t.Errorf("%s: %+v", state, roots)
		}
	}
}

func TestTheStatesOfOtherServersAppliers(t *testing.T) {
	const worker = "thread/sql/replica_worker"
	blocked := facts.Thread{Connection: "2", Thread: "20", Name: worker, Command: "Query", State: "Waiting for table metadata lock", Statement: "DELETE FROM shop.stock"}
	for _, state := range []string{"Waiting for Replica Worker to release partition", "Waiting for Slave Worker to release partition", "Waiting for worker threads to be idle"} {
		s := read([]facts.Thread{{Connection: "1", Thread: "10", Name: "thread/sql/replica_sql", Command: "Query", State: state}, blocked})
		if !slices.ContainsFunc(s.Waits, func(w model.Wait) bool { return w.Waiter == "1" && slices.Equal(w.Blockers, []string{"2"}) }) {
			t.Errorf("%s: %+v", state, s.Waits)
		}
	}
	for _, state := range []string{"wsrep: applier idle", "wsrep: committed write set (812)"} {
		var s session
		if s.nameApplier(facts.Thread{Name: "thread/sql/THREAD_wsrep_applier", State: state}); !s.Idle {
			t.Errorf("%s is not idle", state)
		}
	}
}

func TestPerconasBackupLocks(t *testing.T) {
	ran := func(statements ...string) (h history) {
		for _, sql := range statements {
			name := strings.ToLower(strings.ReplaceAll(sql, " ", "_"))
			h = append(h, event{Event: facts.Event{Name: name, SQL: sql}})
		}
		return h
	}
	const tables, binlog = "LOCK TABLES FOR BACKUP", "LOCK BINLOG FOR BACKUP"
	for unlock, want := range map[string]string{"UNLOCK TABLES": binlog, "UNLOCK BINLOG": tables} {
		if held := ran(tables, binlog, unlock).explicitLocks(); len(held) != 1 || held[0].SQL != want {
			t.Errorf("after %s it holds %+v", unlock, held)
		}
	}
	for state, want := range map[string]string{"Waiting for table backup lock": "UNLOCK TABLES", "Waiting for binlog lock": "UNLOCK BINLOG", "Waiting for backup lock": "UNLOCK INSTANCE"} {
		namespace := strings.ToUpper(strings.TrimPrefix(state, "Waiting for "))
		s := read([]facts.Thread{{Connection: "1", Thread: "10", Command: "Sleep"}, {Connection: "2", Thread: "20", Command: "Query", State: state, Statement: "DROP TABLE shop.stock"}},
			facts.MetadataLock{Namespace: namespace, Mode: lockmode.Shared, Granted: true, Owner: "10"},
			facts.MetadataLock{Namespace: namespace, Mode: lockmode.IntentionExclusive, Owner: "20"})
		if roots := diagnose.Analyze(s, model.DefaultLimits()).Roots; len(roots) != 1 || !strings.Contains(present.Say(roots[0].Cause.Now), want) {
			t.Errorf("%s: %+v", state, roots)
		}
	}
}

func TestASaveIsNotGuessedForALoadThatAnEndedTransactionHasForgotten(t *testing.T) {
	const save, audit = "UPDATE stock SET qty = 4 WHERE id = 1", "INSERT INTO audit (id) VALUES (1)"
	for first, want := range map[string]model.SQL{"BEGIN": save, audit: ""} {
		var rows []facts.Event
		for i, sql := range slices.Concat([]string{first}, slices.Repeat([]string{audit}, 7), []string{save, "COMMIT"}) {
			verb, _, _ := strings.Cut(strings.ToLower(sql), " ")
			id := int64(i + 1)
			rows = append(rows, facts.Event{ID: id, EndID: id, Name: verb, SQL: sql, Schema: "shop", Rows: 1, Timed: true, StartedAgo: 0.1, EndedAgo: 0.1, Recent: sql == "COMMIT"})
		}
		holder := &session{Session: model.Session{ID: "1", Idle: true, Time: model.Clocked(0.1)}}
		holder.setHistory(historyOf(rows))
		r := newResolver(&Input{Facts: facts.New(facts.Server{}, time.Now()), Final: true})
		hold := r.holdOf(holder, model.Lock{Kind: model.KindRow, Object: "shop.stock", Index: "PRIMARY", Key: "id=1", Mode: "X"}, pointer{})
		if hold.Statement != want || present.DoubtOf(hold) != "ended" || hold.Pause.Seconds > 0 {
			t.Errorf("with a history from %s: %+v", first, hold)
		}
	}
}

// The threads are read before the transactions, so a kill between the two leaves a connection that seems to have committed.
func TestAKillInTheMiddleOfAPollIsNoticed(t *testing.T) {
	type poll struct {
		holder string // what the connection does
		kills  int64
	}
	for _, c := range []struct {
		polls []poll
		want  int
	}{
		{[]poll{{"blocks", 0}, {"gone", 1}}, 1},
		{[]poll{{"blocks", 0}, {"idle", 0}, {"gone", 1}}, 1},
		{[]poll{{"blocks", 0}, {"idle", 1}, {"gone", 1}}, 1},
		{[]poll{{"blocks", 0}, {"idle", 0}, {"gone", 0}}, 0},
		{[]poll{{"blocks", 0}, {"idle", 0}, {"idle", 0}, {"gone", 1}}, 0},
		{[]poll{{"blocks", 0}, {"idle", 0}, {"gone", 0}, {"gone", 1}}, 0},
		{[]poll{{"blocks", 0}, {"committed", 0}, {"gone", 1}}, 0},
		{[]poll{{"blocks", 0}, {"began again", 0}, {"gone", 1}}, 0},
		{[]poll{{"blocks at work", 0}, {"stopped", 0}, {"gone", 1}}, 1},
		{[]poll{{"blocks", 0}, {"holds", 0}, {"holds", 0}, {"gone", 1}}, 1},
	} {
		var memory Memory
		var kills []model.Kill
		for i, p := range c.polls {
			r := newResolver(&Input{Facts: facts.New(facts.Server{}, time.Unix(int64(100+i), 0)), Memory: memory, Final: true})
			holder, waiter := &session{Session: model.Session{ID: "1", Role: model.Client}}, &session{Session: model.Session{ID: "2", Role: model.Client}}
			r.killCount, r.all, r.sessions = p.kills, []*session{waiter}, map[string]*session{"2": waiter}
			if p.holder != "gone" {
				r.all, r.sessions["1"] = append(r.all, holder), holder
			}
			switch p.holder {
			case "holds":
				holder.Trx = &model.Transaction{Age: model.Clocked(float64(5 + i))}
			case "blocks", "blocks at work":
				holder.Idle = p.holder == "blocks"
				holder.Trx, waiter.wait = &model.Transaction{Age: model.Clocked(5)}, &model.Wait{Certainty: model.Sure, Blockers: []string{"1"}, Age: model.Clocked(3)}
			case "idle":
				holder.Time = model.Clocked(float64(5 + i))
			case "began again":
				holder.Trx = &model.Transaction{}
			}
			r.findKills()
			memory, kills = r.next, append(kills, r.snap.Kills...)
		}
		if len(kills) != c.want {
			t.Errorf("%v: %d kills", c.polls, len(kills))
		}
	}
}

// A blocker's statement has ended by the second of three polls, and the third finds a KILL QUERY in the history.
func TestAKillThatCameAfterTheBlockerLetGoIsNotItsEnd(t *testing.T) {
	for name, c := range map[string]struct {
		endedAgo   float64
		stillWaits bool
		want       int
	}{
		"during the second poll":       {0.95, false, 1},
		"after it":                     {0.3, false, 0},
		"after it, of one that waited": {0.3, true, 1},
	} {
		var memory Memory
		var kills []model.Kill
		for poll := range 3 {
			f := facts.New(facts.Server{}, time.Unix(int64(100+poll), 0))
			f.Instruments.Put(fact.All, []facts.Instruments{{History: true}}, nil)
			f.Kills.Put(fact.All, []facts.Event{{Thread: "30", EndID: 1, SQL: "KILL QUERY 1", EndedAgo: c.endedAgo}}, nil)
			r := newResolver(&Input{Facts: f, Memory: memory, Final: true})
			r.threadsRead, r.sessions = true, map[string]*session{}
			for _, id := range []string{"1", "2", "3"} {
				r.sessions[id] = &session{Session: model.Session{ID: id, Role: model.Client}}
				r.all = append(r.all, r.sessions[id])
			}
			r.byThread = map[string]*session{"30": r.sessions["3"]}
			switch {
			case poll == 0:
				r.sessions["2"].wait = &model.Wait{Certainty: model.Sure, Blockers: []string{"1"}, Age: model.Clocked(3)}
			case poll == 1 && c.stillWaits:
				r.sessions["1"].wait = &model.Wait{Age: model.Clocked(4)}
			case poll == 2:
				r.killCount = 1
			}
			r.findKills()
			memory, kills = r.next, append(kills, r.snap.Kills...)
		}
		if len(kills) != c.want {
			t.Errorf("%s: %d kills", name, len(kills))
		}
	}
}

func TestAWaiterThatHasJustWokenIsNoRoot(t *testing.T) {
	s := read([]facts.Thread{
		{Connection: "1", Thread: "10", Command: "Sleep"},
		{Connection: "2", Thread: "20", Command: "Query", Time: model.Clocked(1), State: "checking permissions", Statement: "DROP TABLE shop.stock"},
		{Connection: "3", Thread: "30", Command: "Query", State: "Waiting for table metadata lock", Statement: "SELECT * FROM shop.stock"},
	},
		facts.MetadataLock{Namespace: "TABLE", Schema: "shop", Name: "stock", Mode: lockmode.SharedRead, Granted: true, Owner: "10"},
		facts.MetadataLock{Namespace: "TABLE", Schema: "shop", Name: "stock", Mode: lockmode.Exclusive, Owner: "20"},
		facts.MetadataLock{Namespace: "TABLE", Schema: "shop", Name: "stock", Mode: lockmode.SharedRead, Owner: "30"})
	if roots := diagnose.Analyze(s, model.DefaultLimits()).Roots; len(roots) != 1 || roots[0].ID != "1" {
		t.Errorf("%+v", s.Waits)
	}
}

func TestADDLThatGivesUpDuringTheReadingBlocksNobody(t *testing.T) {
	const state = "Waiting for table metadata lock"
	f := facts.New(facts.Server{Server: model.Server{Flavor: model.MySQL}, PerformanceSchema: true, Features: facts.Features{DataLocks: true, CheapTrx: true}}, time.Now())
	f.Threads.Put(fact.All, []facts.Thread{
		{Connection: "1", Thread: "10", Command: "Query", State: state, Statement: "ALTER TABLE shop.orders ADD note TEXT"},
		{Connection: "2", Thread: "20", Command: "Query", State: state, Statement: "SELECT 1 FROM shop.orders"},
	}, nil)
	f.Instruments.Put(fact.All, []facts.Instruments{{Metadata: true}}, nil)
	f.MetadataLocks.Put(fact.All, []facts.MetadataLock{
		{Namespace: "TABLE", Schema: "shop", Name: "orders", Mode: lockmode.Upgradable, Granted: true, Owner: "10"},
		{Namespace: "TABLE", Schema: "shop", Name: "orders", Mode: lockmode.SharedRead, Owner: "20"},
	}, nil)
	f.Processlist.Put("1", []facts.Thread{{Connection: "1", Command: "Sleep"}}, nil)
	if s := Resolve(&Input{Facts: f, Final: true}).Snapshot; len(s.Waits) > 0 {
		t.Errorf("%+v", s.Waits)
	}
}
