package resolve

import (
	"maps"
	"slices"
	"time"

	"locktop/internal/lockmode"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// Memory is what polls keep of one run of a server. A reading replaces its
// maps and never changes them, so that a kill's recheck can share it.
type Memory struct {
	run         model.Run
	instruments *facts.Instruments
	// settings stand in for the counters, which a sample does not read.
	settings settings

	// holders are the transactions last known to hold each contended record.
	holders map[string][]string
	// described are the locks that queues were last seen to want.
	described map[queueKey]dated[model.Lock]
	// heldModes are those of the locks in their way, by the lock's id.
	heldModes map[string]lockmode.InnoDB
	// lastInQueue is the connection whose probe last listed the end of a long queue.
	lastInQueue string
	// rollbacks holds how many rows each had left when it was first seen.
	rollbacks map[string]dated[int64]
	programs  map[string]facts.Program
	ports     map[string]int
	// forgottenAt is the last reading with a locking statement that the short history had lost.
	forgottenAt time.Time
	// transcripts are by the transaction's id.
	transcripts map[string]*transcript
	// watched are the transactions that waited longest in the last reading, which was at that time.
	watched   []string
	watchedAt time.Time
	// interruptions are as of the last poll.
	interruptions interruptions

	roster roster
	// waitingStatements are those that waited for a metadata lock, by connection.
	waitingStatements map[string]string
	// aboveInnoDBAt is the last reading with such a wait, and historyReadAt the last poll that did not spare the history.
	aboveInnoDBAt, historyReadAt time.Time

	columns     map[string]dated[[]facts.IndexColumn]
	views       map[string]dated[[]string]
	grants      map[string]dated[[]facts.Grant]
	baseTables  map[string]dated[[]string]
	foreignKeys map[string]dated[[]facts.ForeignKey]

	deadlock latestDeadlock
	failures failures
	kills    killWatch
	// notReplica is set once a poll has found no replication channel.
	notReplica bool
	// applierWaits holds when each applier's wait was first seen.
	applierWaits map[string]dated[model.Lock]
}

type dated[T any] struct {
	value T
	at    time.Time
}

const (
	catalogLife    = time.Minute
	mostCached     = 1000
	mostCatalogAsk = 8
)

// askCatalog asks at most once a minute, and for only a few keys in one reading.
// It takes a failure for an empty answer.
func askCatalog[Row any](r *resolver, cache *map[string]dated[[]Row], table fact.Table[Row], key string) []Row {
	return askCatalogEvery(r, catalogLife, cache, table, key)
}

func askCatalogEvery[Row any](r *resolver, life time.Duration, cache *map[string]dated[[]Row], table fact.Table[Row], key string) []Row {
	cached := (*cache)[key]
	asked := len(table.Replies)
	if at := slices.IndexFunc(r.Needs, func(n fact.Need) bool { return n.Table == table.Name }); at >= 0 {
		asked += len(r.Needs[at].Keys)
	}
	if r.snap.TakenAt.Sub(cached.at) < life || asked >= mostCatalogAsk && r.Purpose != Holders && !table.Replies[key].Read {
		return cached.value
	}
	reply := ask(r, table, key)
	if reply.Read {
		renewed := map[string]dated[[]Row]{}
		if len(*cache) < mostCached {
			maps.Copy(renewed, *cache)
		}
		renewed[key] = dated[[]Row]{reply.Rows, r.snap.TakenAt}
		*cache = renewed
	}
	return reply.Rows
}
