package resolve

import (
	"cmp"
	"slices"
	"strings"

	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

// nameApplier knows an applier by its thread's name, or without performance_schema by its command and state.
func (s *session) nameApplier(t facts.Thread) {
	state := strings.ToLower(t.State)
	idle := containsAny(state, "has read all relay log", "waiting for an event from coordinator", "waiting for work from sql thread",
		"wsrep applier idle", "wsrep applier committed", "wsrep: applier idle", "wsrep: committed write set")
	switch {
	case strings.HasPrefix(t.Command, "Binlog Dump"):
		s.dumpsLog = true
		return
	case strings.HasSuffix(t.Name, "_io"), t.Command == "Slave_IO", containsAny(state, "to send event", "connecting to"):
		s.receivesLog = true
		return
	case containsAny(state, "aborter", "rollbacker"):
		return
	case strings.HasSuffix(t.Name, "_worker") && containsAny(t.Name, "replica", "slave"), strings.HasSuffix(t.Name, "rpl_parallel_thread"), t.Command == "Slave_worker":
		s.Applier = model.Worker
	case strings.HasSuffix(t.Name, "_sql"), t.Command == "Slave_SQL":
		s.Applier = model.Coordinator
	case strings.Contains(t.Name, "wsrep"), t.Name == "" && t.User == "system user" && t.Command != "Daemon":
		s.Applier = model.Worker
	default:
		return
	}
	// The server shows the account that started replication, and the age of the source's transaction.
	s.User, s.Host, s.Time, s.Idle, s.State = "", "", justBegun, idle, t.State
	s.Statement, s.Cut = model.SQL(t.Statement), t.Cut
	if idle || sqltext.Parse(t.Statement, t.Cut).Kind == sqltext.Begin {
		s.Statement = ""
	}
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// awaitedInState says what a commit waits for from other servers, if anything.
func awaitedInState(state string) model.Awaited {
	if len(state) < len("waiting for TOI") {
		return ""
	}
	switch state = strings.ToLower(state); {
	case strings.Contains(state, "semi-sync ack"):
		return model.Acknowledgement
	case containsAny(state, "waiting for certification", "wsrep: replicating", "wsrep: initiating replication"):
		return model.FlowControl
	case containsAny(state, "waiting for toi", "waiting to execute in isolation"):
		return model.TotalOrder
	case containsAny(state, "executing hook on transaction", "group replication"):
		return model.GroupConsensus
	}
	return ""
}

// waitsItsTurn reports whether an applier waits for those that apply earlier transactions.
func (s *session) waitsItsTurn() bool {
	return s.Applier != "" && containsAny(strings.ToLower(s.State), "waiting for preceding transaction", "waiting for prior transaction",
		"waiting for dependent transaction", "workers to process", "worker queue", "workers to free", "room in worker thread event queue",
		"worker to release partition", "worker threads to be idle")
}

// findReplicationWaits names the appliers, and joins those that wait their turn to the one that a lock holds up.
func (r *resolver) findReplicationWaits() {
	appliers := r.where(func(s *session) bool { return s.Applier != "" })
	r.describeReplication(appliers)
	r.findStalledCommits()
	blocks := r.blockers()
	r.nameChannels(appliers, blocks)
	for _, s := range appliers {
		if s.wait != nil || !s.waitsItsTurn() {
			continue
		}
		ahead := slices.DeleteFunc(slices.Clone(appliers), func(other *session) bool {
			return other.Idle || other.waitsItsTurn() || other.Channel != s.Channel || other.Applier == model.Coordinator
		})
		held := slices.DeleteFunc(slices.Clone(ahead), func(other *session) bool { return other.wait == nil })
		// With no lock in the way this is only replication at work, unless a client waits for it.
		switch wait := (model.Wait{Lock: model.Lock{Kind: model.KindCommitOrder}, Certainty: model.Sure}); {
		case len(held) > 0:
			s.waitFor(wait, held)
		case blocks[s.ID] && len(ahead) > 0:
			s.waitFor(wait, ahead)
		}
	}
	r.findPauseWaits(appliers)
	r.findClusterOrderWaits()
	r.timeApplierWaits(appliers)
}

// findPauseWaits joins a FLUSH TABLES WITH READ LOCK to the appliers that it has asked to finish.
func (r *resolver) findPauseWaits(appliers []*session) {
	atWork := slices.DeleteFunc(slices.Clone(appliers), func(s *session) bool {
		return s.Idle || s.State == pausedApplier || s.waitsItsTurn() || s.Applier == model.Coordinator
	})
	for _, s := range r.where(func(s *session) bool { return s.State == pausingAppliers }) {
		s.waitFor(model.Wait{Lock: model.Lock{Kind: model.KindCommitOrder}, Age: s.Time, Certainty: model.Sure}, atWork)
	}
}

// findClusterOrderWaits joins stalled commits to what stands before them in Galera's one order: a DDL, or an applier that waits.
func (r *resolver) findClusterOrderWaits() {
	ahead := r.where(func(s *session) bool {
		isolated := s.isRunning() && s.Time.About() >= 1 && s.runsDDL()
		return r.server.Galera && (isolated || s.Applier != "" && s.wait != nil)
	})
	if len(ahead) == 0 {
		return
	}
	for _, s := range r.where(func(s *session) bool { return s.Awaits == model.FlowControl && s.wait == nil }) {
		for _, earlier := range ahead {
			if w := earlier.wait; w != nil && w.Inferred() && len(w.Blockers) > 1 { // Galera would have aborted it, had it been in the way
				w.Blockers = slices.DeleteFunc(w.Blockers, func(id string) bool { return id == s.ID })
			}
		}
		s.waitFor(model.Wait{
			Lock: model.Lock{Kind: model.KindCommitOrder}, Age: s.Time,
			Certainty: model.Guess(reason.CommitStalled),
		}, ahead)
	}
}

func (r *resolver) describeReplication(appliers []*session) {
	replication := model.Replication{Cluster: r.server.Galera, Source: r.count(func(s *session) bool { return s.dumpsLog }) > 0}
	workers := r.count(func(s *session) bool { return s.Applier == model.Worker })
	replication.Replica = len(appliers) > workers || len(appliers) > 0 && !r.server.Galera
	for _, s := range appliers {
		switch {
		case !replication.Replica:
			s.Applier = model.ClusterApplier
		case workers == 0: // it applies by itself
			s.Applier = model.Worker
		}
	}
	if r.count(func(s *session) bool { return s.receivesLog }) > 0 {
		// MariaDB's pool of workers outlives the coordinator that feeds it.
		applying := len(appliers) > workers || len(appliers) > 0 && !r.isMariaDB()
		replication.Replica, replication.Stopped = true, !applying
	}
	// A member has an applier, but no source and no lag.
	if r.server.GroupReplication && r.Purpose == Poll && r.count(func(s *session) bool { return s.receivesLog }) == 0 {
		for _, role := range ask(r, r.Facts.Member, fact.All).Rows {
			r.snap.Replication = &model.Replication{Cluster: true, Member: role}
			return
		}
	}
	// A replica that has stopped altogether has no thread to show it, so the first poll asks.
	if r.Purpose == Poll {
		if replication.Replica || !r.Memory.notReplica {
			r.readLag(&replication)
		}
		r.next.notReplica = !replication.Replica
	}
	if replication != (model.Replication{}) {
		r.snap.Replication = &replication
	}
}

func (r *resolver) readLag(replication *model.Replication) {
	privilege := r.replicaPrivilege()
	reply := ask(r, r.Facts.ReplicaStatus, fact.All)
	if replication.Replica {
		r.Failed(reply.Err, model.SectionReplication, reason.ReplicaLag, privilege)
	}
	for _, channel := range reply.Rows {
		replication.Replica, replication.Stopped = true, replication.Stopped || channel.Lag == nil
		if channel.Lag == nil {
			replication.Errno = cmp.Or(replication.Errno, channel.Errno)
		}
		if channel.Lag != nil && (replication.Lag == nil || *channel.Lag > *replication.Lag) {
			replication.Lag = channel.Lag
		}
	}
}

// nameChannels asks only when an applier has a part in a wait.
func (r *resolver) nameChannels(appliers []*session, blocks map[string]bool) {
	if !slices.ContainsFunc(appliers, func(s *session) bool { return s.wait != nil || blocks[s.ID] }) {
		return
	}
	if channels := r.Facts.ReplicaStatus.Replies[fact.All].Rows; len(channels) == 1 {
		for _, s := range appliers {
			s.Channel = channels[0].Name
		}
	} else if r.threadsRead && !r.isMariaDB() { // whose workers serve every channel
		for _, row := range ask(r, r.Facts.Appliers, fact.All).Rows { // a failure leaves them in one channel
			if s := r.byThread[row.Thread]; s != nil {
				s.Channel = row.Channel
			}
		}
	}
}

// timeApplierWaits counts from when a wait was first seen, where only InnoDB's own waits have a start.
func (r *resolver) timeApplierWaits(appliers []*session) {
	waits := map[string]dated[model.Lock]{}
	longest := 0.0
	for _, turn := range []bool{false, true} {
		for _, s := range appliers {
			if s.wait == nil || s.waitsItsTurn() != turn {
				continue
			}
			seen, known := r.Memory.applierWaits[s.ID]
			if !known || seen.value != s.wait.Lock {
				seen = dated[model.Lock]{s.wait.Lock, r.snap.TakenAt}
			}
			waits[s.ID] = seen
			if s.request == nil {
				s.wait.Age = model.Clocked(max(r.snap.TakenAt.Sub(seen.at).Seconds(), r.statementAge(s)))
			}
			if turn && s.Trx != nil { // it has waited since it began, or since the one ahead did
				s.wait.Age = model.Longer(s.wait.Age, model.Clocked(min(s.Trx.Age.About(), longest)))
			}
			s.Time, longest = s.wait.Age, max(longest, s.wait.Age.About())
		}
	}
	r.next.applierWaits = waits
}

// statementAge is how long this server has run an applier's statement, or 0 where that is not known.
func (r *resolver) statementAge(s *session) float64 {
	if r.readCurrent([]*session{s}); s.current == nil || !s.current.Timed {
		return 0
	}
	return s.current.StartedAgo
}

// findStalledCommits explains the commits that queue, unseen, behind one that waits for other servers.
func (r *resolver) findStalledCommits() {
	var stalled model.Awaited
	for _, s := range r.all {
		switch {
		case s.Time.About() < 1 && s.Role == model.Client: // every commit passes through these states
			s.Awaits = ""
		case s.Awaits == model.TotalOrder && !s.runsDDL():
			s.Awaits = model.FlowControl
		}
		stalled = cmp.Or(stalled, s.Awaits)
	}
	if r.server.GroupReplication {
		stalled = cmp.Or(stalled, model.GroupConsensus)
	}
	if r.server.Galera {
		stalled = model.FlowControl
	}
	for _, s := range r.all {
		committing := s.isRunning() && s.wait == nil && s.Time.About() >= 1 && s.Role == model.Client &&
			(r.running(s).Kind == sqltext.Commit || containsAny(strings.ToLower(s.State), "query end", "commit"))
		switch {
		case committing:
			s.Awaits = cmp.Or(s.Awaits, stalled)
			s.Commits = r.running(s).Kind == sqltext.Commit || containsAny(strings.ToLower(s.State), "commit")
		case r.server.Galera && s.isRunning() && s.runsDDL() && s.wait == nil:
			s.Awaits = model.TotalOrder
		}
		if s.Awaits != "" && s.Trx != nil { // the binary log prepares a transaction too
			s.Trx.Prepared = false
		}
	}
}

func (r *resolver) replicaPrivilege() string {
	if r.isMariaDB() {
		return "REPLICA MONITOR ON *.*"
	}
	return "REPLICATION CLIENT ON *.*"
}
