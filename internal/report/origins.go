package report

import (
	"locktop/internal/present"
	"locktop/internal/sqltext"
	"locktop/internal/timeline"
	"locktop/model"
)

// codeJSON leads from a root's or a blocker's locking statement to the application's code.
type codeJSON struct {
	Origin       originJSON      `json:"origin,omitempty"`
	Via          []model.Routine `json:"via,omitempty"`
	ViaStatement model.SQL       `json:"via_statement,omitempty"`
	IdleAfter    *pauseJSON      `json:"idle_after,omitempty"`
	Timed        []timedJSON     `json:"timed_transaction,omitempty"`
}

// originJSON has the tags under the application's own keys.
type originJSON map[string]string

type pauseJSON struct {
	// Statement is empty where the server does not show the last one.
	Statement string     `json:"statement"`
	Origin    originJSON `json:"origin,omitempty"`
	Seconds   float64    `json:"seconds"`
}

type timedJSON struct {
	// At is the time from the start of the first statement that was seen.
	At        *float64   `json:"at_seconds,omitempty"`
	Seconds   float64    `json:"seconds,omitempty"`
	Statement string     `json:"statement"`
	Origin    originJSON `json:"origin,omitempty"`
	Locks     bool       `json:"takes_lock,omitempty"`
	AfterGap  bool       `json:"after_gap,omitempty"`
	Depth     int        `json:"depth,omitempty"`
	Idle      float64    `json:"idle_seconds,omitempty"`
}

func originOf[Text ~string](statement Text) originJSON {
	origin := originJSON{}
	for _, tag := range present.TagsOf(statement) {
		origin[tag.Key] = tag.Value
	}
	return origin
}

// codeOf writes each statement as spell does.
func codeOf(origin model.SQL, via *model.Via, pause model.Pause, t model.Transcript, spell func(string) string) codeJSON {
	code := codeJSON{Origin: originOf(origin)}
	if via != nil {
		code.Via, code.ViaStatement = via.Routines, via.Statement
	}
	if pause.Seconds > 0 {
		code.IdleAfter = &pauseJSON{spell(string(pause.After)), originOf(pause.After), rounded(pause.Seconds)}
	}
	for i, st := range t.Statements {
		step := timedJSON{
			Seconds: rounded(st.Seconds), Statement: spell(string(st.SQL)), Origin: originOf(st.SQL),
			Locks: i == t.Locking-1, AfterGap: st.AfterGap, Depth: st.Depth, Idle: rounded(t.IdleAfter(i)),
		}
		if first := t.Statements[0]; first.Ago > 0 && st.Ago > 0 {
			step.At = new(rounded(first.Ago - st.Ago))
		}
		code.Timed = append(code.Timed, step)
	}
	return code
}

func codeOfRoot(s *model.Session, hold model.Hold) codeJSON {
	return codeOf(hold.Statement, hold.Via, hold.Pause, s.Transcript(hold), func(text string) string { return text })
}

func codeOfBlocker(b timeline.Blocker) codeJSON {
	return codeOf(b.Origin, b.Via, b.Pause, b.Transcript, sqltext.Shape)
}
