package mysql

import (
	"cmp"
	"slices"

	"locktop/internal/innodb"
	"locktop/internal/sqltext"
	"locktop/model"
)

// request is the InnoDB lock that a session waits for.
type request struct {
	// id is the lock's id in the server's tables, where one of them was read.
	id string
	// spot is equal for requests for the same record or table.
	spot    string
	seconds float64
	// printed is the lock as the status text shows it, if it does.
	printed *innodb.Lock
	lock    model.Lock
	// described is set once lock comes from the server's word on this very request.
	described bool
	// over is set when a later read shows that the wait has ended.
	over bool
	// against is the id of the first lock in its way.
	against string
}

func (r *reading) newRequest(lockID string, seconds float64) *request {
	lock := model.Lock{Kind: model.KindRow, Place: r.dialect.place(lockID)}
	if lock.Place == "" {
		lock.Kind = model.KindTable
	}
	return &request{id: lockID, spot: cmp.Or(lock.Place, lockID), lock: lock, seconds: seconds}
}

func spotOf(l *innodb.Lock) string {
	if l.Page == "" {
		return l.Schema + "." + l.Table
	}
	return l.Place(0)
}

func (s *session) waitsAt(spot string) bool {
	return s.request != nil && !s.request.over && s.request.spot == spot
}

// listedLock is a row of data_locks or innodb_locks.
type listedLock struct {
	index                 innodb.Index
	partition, mode, data string
}

func (q *request) describe(l listedLock, columns innodb.ColumnSource) {
	q.lock.Object, q.lock.Partition, q.lock.Index = l.index.Schema+"."+l.index.Table, l.partition, l.index.Name
	q.lock.Mode, q.described = l.mode, true
	if l.data != "" {
		q.lock.Key, q.lock.Hex = innodb.DecodeLockData(l.index, l.data, columns), ""
	}
}

// queue is the waiters for one lock in one mode. They have the same holders.
type queue struct {
	waiters []*session
}

// queues groups the waiters for InnoDB locks.
type queues struct {
	all   []*queue
	count int
	// partial is set when the server was not asked about every queue.
	partial bool

	byLock map[[2]string]*queue
	// bySpot and byVerb hold a request that the status text described.
	bySpot map[string]*request
	byVerb map[[2]string]*request
}

func newQueues(waiters []*session, columns innodb.ColumnSource) *queues {
	q := &queues{byLock: map[[2]string]*queue{}, bySpot: map[string]*request{}, byVerb: map[[2]string]*request{}}
	slices.SortFunc(waiters, longestWaitFirst)
	for _, s := range waiters {
		request := s.request
		if request.printed == nil {
			continue
		}
		if same := q.bySpot[request.spot]; same != nil {
			request.lock = same.lock
			request.lock.Mode = request.printed.Mode
		} else {
			request.lock, q.bySpot[request.spot] = request.printed.Describe(0, columns), request
		}
		request.described = true
		q.byVerb[[2]string{request.spot, sqltext.Verb(s.Statement)}] = request
	}
	for _, s := range waiters {
		q.add(s)
	}
	return q
}

// add files a waiter. One that the status text left out takes its lock from
// another on the same record, and its mode from one with the same verb.
func (q *queues) add(s *session) {
	request := s.request
	if !request.described {
		if like := q.byVerb[[2]string{request.spot, sqltext.Verb(s.Statement)}]; like != nil && sqltext.IsWrite(s.Statement) {
			request.lock = like.lock
		} else if like := q.bySpot[request.spot]; like != nil {
			request.lock = like.lock
			request.lock.Mode = ""
		}
	}
	key := [2]string{request.spot, request.lock.Mode}
	if request.lock.Mode == "" {
		key[1] = sqltext.Shape(s.Statement)
	}
	if q.byLock[key] == nil {
		q.byLock[key] = &queue{}
		q.all = append(q.all, q.byLock[key])
	}
	q.byLock[key].waiters = append(q.byLock[key].waiters, s)
	q.count++
}

func (q *queues) longestFirst() []*queue {
	slices.SortStableFunc(q.all, func(a, b *queue) int { return cmp.Compare(len(b.waiters), len(a.waiters)) })
	return q.all
}

func longestWaitFirst(a, b *session) int {
	return cmp.Or(cmp.Compare(b.request.seconds, a.request.seconds), model.CompareIDs(a.Trx.ID, b.Trx.ID))
}
