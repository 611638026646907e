package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/sqltext"
	"locktop/model"
)

// request is the InnoDB lock that a session waits for.
type request struct {
	// id is the lock's id in the server's tables, where one of them was read.
	id string
	// resource is equal for requests for the same record or table.
	resource string
	age      model.Interval
	// doubt is as in its transaction's facts.
	doubt model.Reason
	// printed is the lock as the status text shows it, if it does.
	printed *innodb.Lock
	lock    model.Lock
	// described is set once the server has said what the lock is on.
	described bool
	// granted is set when a later read shows that the wait has ended.
	granted bool
	// blocked is set when the server lists an edge for it.
	blocked bool
	// blockingLock is the id of the first lock in its way.
	blockingLock string
	// remembered is set when its holders come from an earlier reading.
	remembered bool
}

func (r *resolver) newRequest(lockID string, age model.Interval) *request {
	lock := model.Lock{Kind: model.KindRow, Place: r.recordOf(lockID)}
	if lock.Place == "" {
		lock.Kind = model.KindTable
	}
	return &request{id: lockID, resource: cmp.Or(lock.Place, lockID), lock: lock, age: age}
}

// recordOf turns a record lock's id into space:page:heap, and a table lock's into "".
func (r *resolver) recordOf(lockID string) string {
	parts := strings.Count(lockID, ":") + 1
	switch {
	case r.server.DataLocks && parts >= 5: // ...:space:page:heap:address
		lockID = lockID[:strings.LastIndexByte(lockID, ':')]
		parts--
	case r.server.DataLocks, parts != 4: // trx:space:page:heap
		return ""
	}
	for ; parts > 3; parts-- {
		_, lockID, _ = strings.Cut(lockID, ":")
	}
	return lockID
}

func resourceOf(l *innodb.Lock) string {
	if l.Page == "" {
		return l.Schema + "." + l.Table
	}
	return l.Place(0)
}

func (s *session) waitsOn(resource string) bool {
	return s.request != nil && !s.request.granted && s.request.resource == resource
}

// queueKey has the lock's mode or, where that is not known, the statement's shape.
type queueKey struct{ resource, mode string }

// queue is the waiters for one lock in one mode, the longest waiting first. They have the same holders.
type queue struct {
	key     queueKey
	waiters []*session
}

func (q *queue) head() *request { return q.waiters[0].request }

// queues groups the waiters for InnoDB locks.
type queues struct {
	all     []*queue
	waiters int
	// partial is set when the server was not asked about every queue.
	partial bool

	byKey map[queueKey]*queue
	// printed holds a request that the status text described, by resource alone and with its statement's verb.
	printed map[queueKey]*request
}

func (r *resolver) groupWaiters() {
	q := &queues{byKey: map[queueKey]*queue{}, printed: map[queueKey]*request{}}
	r.queues = q
	waiters := slices.DeleteFunc(slices.Clone(r.all), func(s *session) bool { return s.request == nil })
	slices.SortFunc(waiters, longestWaitFirst)
	for _, s := range waiters {
		request := s.request
		if request.printed == nil {
			continue
		}
		onResource := queueKey{resource: request.resource}
		if same := q.printed[onResource]; same != nil {
			request.lock = same.lock
			request.lock.Mode = request.printed.Mode
		} else {
			request.lock, q.printed[onResource] = request.printed.Describe(0, r.columnsOf), request
		}
		request.described = true
		if r.status.Truncated {
			q.printed[queueKey{request.resource, r.running(s).Verb}] = request
		}
	}
	for _, s := range waiters {
		r.enqueue(s)
	}
}

// enqueue files a waiter. One that the status text left out takes its lock from
// another on the same record, and its mode from one with the same verb.
func (r *resolver) enqueue(s *session) {
	q, request := r.queues, s.request
	if like := q.printed[queueKey{resource: request.resource}]; like != nil && !request.described {
		request.lock = like.lock
		request.lock.Mode = ""
		if like = q.printed[queueKey{request.resource, r.running(s).Verb}]; like != nil && r.running(s).Kind == sqltext.Write {
			request.lock.Mode = like.lock.Mode
		}
	}
	key := queueKey{request.resource, request.lock.Mode}
	if key.mode == "" {
		key.mode = r.running(s).Shape
	}
	if q.byKey[key] == nil {
		q.byKey[key] = &queue{key: key}
		q.all = append(q.all, q.byKey[key])
	}
	q.byKey[key].waiters = append(q.byKey[key].waiters, s)
	q.waiters++
}

func (q *queues) longestFirst() []*queue {
	slices.SortStableFunc(q.all, func(a, b *queue) int { return cmp.Compare(len(b.waiters), len(a.waiters)) })
	return q.all
}

func longestWaitFirst(a, b *session) int {
	if order := cmp.Compare(b.request.age.About(), a.request.age.About()); order != 0 {
		return order
	}
	return model.CompareIDs(a.Trx.ID, b.Trx.ID)
}
