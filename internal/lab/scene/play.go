package scene

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"locktop/internal/lab"
	"locktop/internal/link"
)

// Playing is a scene that has been staged.
type Playing struct {
	*lab.Stage
	// Sessions are in the order of their letters.
	Sessions []*lab.Session
	scene    Scene
	// deadlocked is set once the server has chosen a victim.
	deadlocked bool
}

// Play stages a scene on a new schema, and returns once it has settled.
func Play(server *lab.Server, scene Scene, more ...string) *Playing {
	p := &Playing{Stage: server.NewStageOf(slices.Concat(Schema, more)), scene: scene}
	p.Undo("SET GLOBAL read_only = OFF")
	for _, step := range scene {
		for len(p.Sessions) <= step.Connection {
			p.Sessions = append(p.Sessions, p.Connect("app"))
		}
	}
	for _, step := range scene {
		switch s := p.Sessions[step.Connection]; {
		case s.Waiting():
		case step.SQL == disconnect:
			s.Leave()
		default:
			s.Start(step.SQL) // one that fails is part of the scene
		}
		p.Settle()
	}
	p.deadlocked = false
	return p
}

// Waiters are the sessions whose statement has not returned.
func (p *Playing) Waiters() (waiters []*lab.Session) {
	for _, s := range p.Sessions {
		if s.Waiting() {
			waiters = append(waiters, s)
		}
		p.deadlocked = p.deadlocked || link.Number(s.TakeResult()) == 1213
	}
	return waiters
}

// Settle returns once every statement has returned or has stopped moving.
func (p *Playing) Settle() {
	const patience = 2 * time.Second
	last, since, looks := "", time.Now(), 0
	for pause := time.Millisecond; p.Err == nil; pause = min(2*pause, 8*time.Millisecond) {
		time.Sleep(pause)
		waiters := p.Waiters()
		if len(waiters) == 0 {
			return
		}
		states, inInnoDB := p.states(waiters)
		if now := fmt.Sprint(states); now != last {
			last, since, looks = now, time.Now(), 0
		}
		looks++
		confirmed := inInnoDB == 0 || inInnoDB <= p.Count("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'") || strings.Contains(p.Status(), "TABLE LOCK table")
		if looks > 2 && confirmed && time.Since(since) > 15*time.Millisecond || time.Since(since) > patience {
			return
		}
	}
}

// states also counts the sessions whose state names no wait, as it is inside InnoDB.
func (p *Playing) states(sessions []*lab.Session) (states map[string]string, inInnoDB int) {
	all := p.Pairs("SELECT id, COALESCE(state, '') FROM information_schema.processlist")
	states = map[string]string{}
	for _, s := range sessions {
		if states[s.ID] = all[s.ID]; !strings.HasPrefix(all[s.ID], "Waiting") && all[s.ID] != "User lock" {
			inInnoDB++
		}
	}
	return states, inInnoDB
}

// positions says where each waiter stands, from the server's own tables. A waiter has moved when its position has.
func (p *Playing) positions() map[string]string {
	positions, inInnoDB := p.states(p.Waiters())
	pending := p.Pairs(`SELECT processlist_id, CONCAT_WS(' ', object_type, object_name, lock_type) FROM performance_schema.metadata_locks
		JOIN performance_schema.threads ON thread_id = owner_thread_id WHERE lock_status = 'PENDING' AND processlist_id > 0`)
	var requests map[string]string
	if inInnoDB > 0 {
		time.Sleep(trxCacheTime)
		requests = p.Pairs("SELECT trx_mysql_thread_id, trx_requested_lock_id FROM information_schema.innodb_trx WHERE trx_requested_lock_id IS NOT NULL")
	}
	for id := range positions {
		positions[id] += "/" + pending[id] + "/" + requests[id]
	}
	return positions
}

const trxCacheTime = 110 * time.Millisecond

func (p *Playing) session(id string) *lab.Session {
	if at := slices.IndexFunc(p.Sessions, func(s *lab.Session) bool { return s.ID == id }); at >= 0 {
		return p.Sessions[at]
	}
	return nil
}

// rollBackXA reports false if that has to wait, as it does under a global read lock.
func (p *Playing) rollBackXA() bool {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_, _ = p.DB.ExecContext(ctx, "XA ROLLBACK "+xid) // most scenes have none
	return ctx.Err() == nil
}

// Close ends the scene.
func (p *Playing) Close() error {
	err := p.Stage.Close()
	p.rollBackXA()
	return err
}
