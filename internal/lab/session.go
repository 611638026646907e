package lab

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"locktop/internal/link"
)

// Session is one application connection.
type Session struct {
	ID string
	// Prepared makes it send binary prepared statements, which stay open unless it Closes them.
	Prepared, Closes bool

	stage *Stage
	conn  *sql.Conn
	// connected is cancelled to hang up in the middle of a statement.
	connected context.Context
	cancel    context.CancelFunc
	// done carries the result of the statement that Start began.
	done chan error
	// abandoned is set once it has hung up on a statement, which the server may go on with.
	abandoned atomic.Bool
}

// Run runs statements that must not wait.
func (s *Session) Run(statements ...string) *Session {
	s.runUnsettled(statements...)
	if len(statements) > 0 {
		s.settle()
	}
	return s
}

func (s *Session) runUnsettled(statements ...string) {
	for _, statement := range statements {
		if err := s.Start(statement).answer(); err != nil && s.stage.Err == nil {
			s.stage.Err = fmt.Errorf("%.200s: %w", statement, err)
		}
	}
}

// settle waits until the processlist shows what the client knows. A server answers first, and only then ends the statement.
func (s *Session) settle() {
	s.stage.Until("an answered statement to end", func() bool { return !runs(s.stage.commands(s)[s.ID]) })
}

// Start sends a statement, and does not wait for it.
func (s *Session) Start(statement string) *Session {
	done := make(chan error, 1)
	if s.done = done; s.stage.Err != nil {
		done <- s.stage.Err
		return s
	}
	go func() { done <- s.Send(statement) }()
	return s
}

// Send runs a statement, however long that takes.
func (s *Session) Send(statement string) error {
	err := s.send(statement)
	if err != nil && s.connected.Err() != nil {
		s.abandoned.Store(true)
	}
	return err
}

func (s *Session) send(statement string) error {
	if !s.Prepared {
		_, err := s.conn.ExecContext(s.connected, statement)
		return err
	}
	prepared, err := s.conn.PrepareContext(s.connected, statement)
	if err != nil {
		return err
	}
	if s.Closes {
		defer prepared.Close()
	}
	_, err = prepared.ExecContext(s.connected)
	return err
}

// Result waits for the statement that Start began.
func (s *Session) Result() error {
	err := s.answer()
	if err == nil || link.Number(err) != 0 {
		s.settle()
	}
	return err
}

func (s *Session) answer() error {
	select {
	case err := <-s.done:
		s.done = nil
		return err
	case <-time.After(patience):
		return errors.New("the statement did not end")
	}
}

// Waiting reports whether the statement that Start began has not returned.
func (s *Session) Waiting() bool { return s.done != nil && len(s.done) == 0 }

// TakeResult returns a statement's error once it has returned, and then nil.
func (s *Session) TakeResult() error {
	if len(s.done) == 0 {
		return nil
	}
	defer func() { s.done = nil }()
	return <-s.done
}

// Block starts a statement, and returns once it waits for a lock or sleeps.
func (s *Session) Block(statement string) *Session {
	s.stage.block([]*Session{s}, func(int) string { return statement })
	return s
}

// Leave ends the connection, and returns once the server has let it go.
func (s *Session) Leave() {
	if s.conn != nil {
		s.stage.end([]*Session{s})
	}
}
