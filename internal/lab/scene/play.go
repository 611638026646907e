package scene

import (
	"context"
	"database/sql"
	"errors"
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
	// sent has the steps that were not skipped.
	sent Scene
	// hadVictim is set if the server chose a deadlock's victim as the scene was staged, and deadlocked if it has since.
	hadVictim, deadlocked bool
}

// Play stages a scene on a schema as new, and returns once it has settled.
func (c *Court) Play(scene Scene) *Playing {
	rebuild := schema
	if c.untouched {
		rebuild = nil
	}
	c.untouched = scene.commitsNothing()
	p := &Playing{Stage: c.NewStageOf(rebuild), scene: scene}
	p.Undo("SET GLOBAL read_only = OFF")
	for _, step := range scene {
		for len(p.Sessions) <= step.Connection {
			p.Sessions = append(p.Sessions, p.Connect("app"))
		}
	}
	for _, step := range scene {
		if s := p.Sessions[step.Connection]; !s.Waiting() {
			p.send(s, step)
		}
		p.Settle()
	}
	p.hadVictim, p.deadlocked = p.deadlocked, false
	return p
}

// send does not look at the result, for a statement that fails is part of the scene.
func (p *Playing) send(s *lab.Session, step Step) {
	p.sent = append(p.sent, step)
	s.Prepared, s.Closes = strings.HasPrefix(step.SQL, prepared), true
	switch step.SQL {
	case disconnect:
		s.Leave()
	case chatter:
		for range 10 {
			_ = s.Start("DO 0").Result()
		}
	default:
		s.Start(step.text())
	}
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
		still := looks > 2 && time.Since(since) > 15*time.Millisecond
		if still && p.waitInInnoDB(inInnoDB) || time.Since(since) > patience {
			return
		}
	}
}

// waitInInnoDB reports whether the server confirms that so many do.
func (p *Playing) waitInInnoDB(sessions int) bool {
	return sessions == 0 || sessions <= p.Count("SHOW GLOBAL STATUS LIKE 'Innodb_row_lock_current_waits'") || strings.Contains(p.Status(), "TABLE LOCK table")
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
		lab.RefreshTrx()
		requests = p.Pairs("SELECT trx_mysql_thread_id, trx_requested_lock_id FROM information_schema.innodb_trx WHERE trx_requested_lock_id IS NOT NULL")
	}
	for id := range positions {
		positions[id] += "/" + pending[id] + "/" + requests[id]
	}
	return positions
}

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

// Close ends the scene. A prepared transaction can be rolled back only a moment after its connection has gone.
func (p *Playing) Close() error {
	err := p.Stage.Close()
	p.Until("the prepared transaction to end", func() bool {
		p.rollBackXA()
		return errors.Is(p.DB.QueryRow("XA RECOVER").Scan(), sql.ErrNoRows)
	})
	return errors.Join(err, p.Err)
}
