package lab

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"locktop/internal/link"
)

// A script is steps such as "A BEGIN", where the letter names a connection. Those in lower case are of one process.
// A sign after the letter says what the statement must do:
//
//	A~  wait for a lock, or sleep
//	A!  close a cycle
//	A?  fail
//	A&  go on in the background
//
// "A=" and no statement waits for the connection's earlier one to end.
type script struct {
	*Stage
	sessions map[byte]*Session
}

func (st *Stage) script() script { return script{st, map[byte]*Session{}} }

func (sc script) parse(step string) (s *Session, sign, statement string) {
	name, statement, _ := strings.Cut(step, " ")
	letter := name[0]
	if sc.sessions[letter] == nil && letter >= 'a' {
		sc.sessions[letter] = sc.connectAs(sharedProcess, "app")
	} else if sc.sessions[letter] == nil {
		sc.sessions[letter] = sc.Connect("app")
	}
	return sc.sessions[letter], name[1:], statement
}

// send returns once the statement has ended or waits.
func (sc script) send(s *Session, statement string) {
	before := sc.waits(s)
	s.Start(statement)
	// A FLUSH shows as waiting for the moment in which it closes the tables, whoever has them open.
	settled := time.Now()
	if strings.HasPrefix(statement, "FLUSH") {
		settled = settled.Add(5 * time.Second)
	}
	sc.Until(statement, func() bool { return !s.Waiting() || time.Now().After(settled) && sc.waits(s) > before })
}

// Script runs steps in their order. One with no sign must neither wait nor fail.
func (st *Stage) Script(steps ...string) {
	sc := st.script()
	for _, step := range steps {
		if st.Err != nil {
			return
		}
		switch s, sign, statement := sc.parse(step); sign {
		case "~":
			s.Block(statement)
		case "!":
			s.Collide(statement)
		case "&":
			s.Start(statement)
		case "=":
			_ = s.Result() // the script goes on, whichever way it ended
		case "?":
			if link.Number(s.Start(statement).Result()) == 0 {
				st.Err = fmt.Errorf("%s did not fail", step)
			}
		default:
			if sc.send(s, statement); s.Waiting() {
				st.Err = fmt.Errorf("%s waits", step)
			} else if err := s.TakeResult(); err != nil {
				st.Err = fmt.Errorf("%s: %w", step, err)
			}
		}
	}
}

// Waits reports whether a statement has to wait, and ends it if so. Its failure is the stage's.
func (st *Stage) Waits(statement string) bool {
	s := st.Connect("deploy")
	defer s.Leave()
	waits := s.Waits(statement)
	if !waits {
		st.fail(s.Result())
	}
	return waits
}

// Waits starts a statement, and returns once it has ended or is seen to wait for a lock.
func (s *Session) Waits(statement string) bool {
	st := s.stage
	s.Start(statement)
	time.Sleep(time.Millisecond) // most have ended by then, and need no look at the server
	st.Until(statement, func() bool {
		return !s.Waiting() || st.Connections("id = "+s.ID+" AND "+WaitsAboveInnoDB) > 0 || s.waitsInInnoDB()
	})
	return s.Waiting()
}

func (s *Session) waitsInInnoDB() bool {
	_, list, _ := strings.Cut(s.stage.Status(), "LIST OF TRANSACTIONS")
	return slices.ContainsFunc(strings.Split(list, "---TRANSACTION "), func(entry string) bool {
		return strings.Contains(entry, "LOCK WAIT") && strings.Contains(entry, " thread id "+s.ID+",")
	})
}

// Interleave runs steps in their order as far as locks allow, and then commits each connection.
// Any error is the stage's, but for a duplicate key.
func (st *Stage) Interleave(steps ...string) {
	sc := st.script()
	for _, step := range steps {
		if sc.sessions[step[0]] == nil {
			sc.parse(step)
			steps = append(slices.Clip(steps), step[:1]+" COMMIT")
		}
	}
	st.Until("the steps to end", func() bool {
		const errDuplicate = 1062
		busy := map[byte]bool{}
		for letter, s := range sc.sessions {
			if busy[letter] = s.Waiting(); busy[letter] {
				continue
			}
			if err := s.TakeResult(); link.Number(err) != errDuplicate {
				st.Err = errors.Join(st.Err, err)
			}
		}
		at := slices.IndexFunc(steps, func(step string) bool { return !busy[step[0]] })
		if at < 0 {
			return !slices.Contains(slices.Collect(maps.Values(busy)), true)
		}
		s, _, statement := sc.parse(steps[at])
		sc.send(s, statement)
		steps = slices.Delete(slices.Clone(steps), at, at+1)
		return false
	})
}
