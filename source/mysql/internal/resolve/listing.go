package resolve

import "slices"

// listing is the sessions that the threads show. Each pass of a reading starts from it, since making thousands anew takes longer than asking.
type listing struct {
	fresh, used []session
	// added are those that a pass has found elsewhere.
	added                  []*session
	byConnection, byThread map[string]*session
	// provisional is set when there was still more to ask about the threads.
	provisional bool
}

func (r *resolver) newListing() *listing {
	n := len(r.threads)
	l := &listing{byConnection: make(map[string]*session, n), byThread: make(map[string]*session, n), provisional: len(r.Needs) > 0}
	l.fresh = make([]session, 0, n)
	for _, t := range r.threads {
		if !slices.Contains(r.server.Own, t.Connection) {
			l.fresh = append(l.fresh, sessionOf(t))
		}
	}
	l.used = slices.Clone(l.fresh)
	for i := range l.used {
		l.index(&l.used[i])
	}
	return l
}

func (l *listing) index(s *session) {
	l.byConnection[s.ID] = s
	if s.thread != "" {
		l.byThread[s.thread] = s
	}
}

func (l *listing) reset() (all []*session, byConnection, byThread map[string]*session) {
	for _, s := range l.added {
		delete(l.byConnection, s.ID)
		delete(l.byThread, s.thread)
	}
	l.added = nil
	copy(l.used, l.fresh)
	all = make([]*session, len(l.used))
	for i := range all {
		all[i] = &l.used[i]
	}
	return all, l.byConnection, l.byThread
}

func (r *resolver) add(s *session) {
	r.all, r.listing.added = append(r.all, s), append(r.listing.added, s)
	r.listing.index(s)
}
