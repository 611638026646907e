package resolve

import (
	"maps"
	"slices"
	"time"

	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
)

// killWatch is what polls remember in order to notice a kill from any client.
type killWatch struct {
	// count is the server's at the poll of that time. Of its last growth, spare had no known target.
	count, spare int64
	at           time.Time
	// involved are those that have had a part in a wait of a second or more, for as long as they keep it or their transaction.
	involved map[string]involved
}

type involved struct {
	target model.Target
	// gone is when a poll first missed its connection.
	gone time.Time
	// letGo is set by the first poll that misses only its transaction, and keeps it for one more.
	letGo bool
}

const (
	errInterrupted = 1317
	mostInvolved   = 2000
	// A KILL is counted, returns and takes effect at slightly different moments, and a poll can fall between them.
	killTakes = 250 * time.Millisecond
)

// findKills goes by the history where that has the KILL or its effect. A client that has
// disconnected takes its history along, and leaves only the count.
func (r *resolver) findKills() {
	before := r.Memory.kills
	now := killWatch{count: r.killCount, at: r.snap.TakenAt, involved: maps.Clone(before.involved)}
	if !before.at.IsZero() {
		now.spare = max(now.count-before.count, 0)
	}
	if now.spare > 0 && len(now.involved) > 0 {
		var others int64
		r.snap.Kills, others = r.killsInHistory(before)
		now.spare -= others
	}
	for _, kill := range r.snap.Kills {
		if now.spare--; kill.Mode == model.KillConnection {
			delete(now.involved, kill.Target.Session.ID)
		}
	}
	// The count and the connections are read a moment apart, so either can be a poll ahead.
	vanished := r.vanishedBlockers(now.involved)
	if n := int64(len(vanished)); n > 0 && n <= max(now.spare, 0)+before.spare {
		now.spare -= n
		for _, was := range vanished {
			kill := model.Kill{At: was.gone, Target: was.target, Mode: model.KillConnection, Outcome: model.Gone, Observed: true}
			kill.Certainty = model.Guess(reason.WentAsKillCounted)
			r.snap.Kills = append(r.snap.Kills, kill)
			delete(now.involved, was.target.Session.ID)
		}
	}
	now.spare, now.involved = max(now.spare, 0), r.stillInvolved(now.involved)
	r.next.kills = now
}

// killsInHistory also counts the KILL statements whose targets had no part in a wait.
func (r *resolver) killsInHistory(before killWatch) (kills []model.Kill, others int64) {
	blockers := r.blockers()
	aBlockerLeft := slices.ContainsFunc(slices.Collect(maps.Values(before.involved)), func(was involved) bool {
		return was.target.Shown != nil && !blockers[was.target.Session.ID]
	})
	if !r.threadsRead || !r.readInstruments(false).History || r.isCrowded() && !aBlockerLeft {
		return nil, 0
	}
	events := ask(r, r.Facts.Kills, fact.All).Rows  // a failure leaves only the count
	for _, cancelled := range []bool{false, true} { // the KILL itself says more than its effect
		for _, e := range events {
			s := r.byThread[e.Thread]
			kill := model.Kill{At: r.endedAt(e), Mode: model.KillQuery, Outcome: model.Gone, Observed: true}
			kill.Certainty = model.Sure
			if s == nil || e.EndID == 0 || before.at.Sub(kill.At) > killTakes || cancelled != (e.Errno == errInterrupted) {
				continue
			}
			id := s.ID
			if !cancelled {
				st := sqltext.Parse(e.SQL, e.Cut)
				if id, kill.By = st.Kills, s.Account(); !st.KillsQuery {
					kill.Mode = model.KillConnection
				}
			}
			was, wasInvolved := before.involved[id]
			cameTooLate := was.letGo && kill.At.Sub(before.at) > killTakes
			matters := wasInvolved && !cameTooLate
			if !matters && !cancelled {
				others++
			}
			if kill.Target = was.target; matters && !slices.ContainsFunc(kills, func(known model.Kill) bool { return known.Target.Session.ID == id }) {
				kills = append(kills, kill)
			}
		}
	}
	return kills, others
}

// vanishedBlockers notes when each went.
func (r *resolver) vanishedBlockers(all map[string]involved) (vanished []involved) {
	for _, id := range slices.SortedFunc(maps.Keys(all), model.CompareIDs) {
		was, s := all[id], r.sessions[id]
		// MariaDB shows an idle connection as killed after a KILL QUERY too, which takes nothing from it.
		going := s == nil || s.killed && (s.Trx == nil || s.Trx.RollingBack)
		if was.target.Shown == nil || !going {
			continue
		}
		if was.gone.IsZero() {
			was.gone = r.snap.TakenAt
		}
		all[id], vanished = was, append(vanished, was)
	}
	return vanished
}

func (r *resolver) stillInvolved(earlier map[string]involved) map[string]involved {
	all := map[string]involved{}
	for id, was := range earlier {
		s := r.sessions[id]
		if was.target.Shown == nil || was.letGo {
			continue
		}
		sinceSeen := r.snap.TakenAt.Sub(was.target.SeenAt).Seconds()
		isThere := s != nil && was.gone.IsZero()
		keepsItsTransaction := isThere && s.Trx != nil && s.age().About() >= sinceSeen
		// A kill in the middle of a poll can show as a lost transaction before it is counted. An idle one that ran something has committed.
		was.letGo = isThere && s.Trx == nil && (!was.target.Session.Idle || s.Time.About() > sinceSeen)
		if keepsItsTransaction || was.letGo || was.gone.Equal(r.snap.TakenAt) {
			all[id] = was
		}
	}
	add := func(s *session, part *model.Part) {
		if s != nil && s.Role == model.Client && !s.killed && len(all) < mostInvolved {
			who := model.Session{ID: s.ID, User: s.User, Host: s.Host, Program: s.Program, Idle: s.Idle}
			all[s.ID] = involved{target: model.Target{Server: r.snap.Server, Session: who, SeenAt: r.snap.TakenAt, Shown: part}}
		}
	}
	waiters := r.where(func(s *session) bool { return s.wait != nil && s.wait.Age.About() >= 1 })
	for _, s := range waiters {
		for _, id := range s.wait.Blockers {
			if !all[id].target.SeenAt.Equal(r.snap.TakenAt) {
				add(r.sessions[id], &model.Part{Blocks: []model.Lock{{Kind: s.wait.Lock.Kind, Object: s.wait.Lock.Object, Place: s.wait.Lock.Place}}})
			}
		}
	}
	for _, s := range waiters {
		if was, blocks := all[s.ID]; !blocks || was.letGo {
			add(s, nil)
		}
	}
	return all
}
