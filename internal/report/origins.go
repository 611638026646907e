package report

import (
	"math"

	"locktop/internal/present"
	"locktop/internal/sqltext"
	"locktop/internal/timeline"
	"locktop/model"
)

// codeJSON leads from a root's or a blocker's locking statement to the application's code.
type codeJSON struct {
	Origin originJSON `json:"origin,omitempty"`
	// OriginAfter and OriginBefore are those of its neighbours, where a cut has lost its own.
	OriginAfter  originJSON      `json:"origin_after,omitempty"`
	OriginBefore originJSON      `json:"origin_before,omitempty"`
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

func originOf[Text ~string](statement Text) originJSON { return originIn(present.TagsOf(statement)) }

func originIn(tags sqltext.Tags) originJSON {
	origin := originJSON{}
	for _, tag := range tags.Lasting() {
		origin[tag.Key] = tag.Value
	}
	return origin
}

// codeOf writes each statement as spell does.
func codeOf(origin model.SQL, via *model.Via, pause model.Pause, t model.Transcript, spell func(string) string) codeJSON {
	before, after := t.AroundLocking()
	code := codeJSON{Origin: originOf(origin), OriginAfter: originIn(before), OriginBefore: originIn(after)}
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

// processJSON leads from a root to the program behind it.
type processJSON struct {
	Library         string     `json:"client_library,omitempty"`
	Written         []string   `json:"tables_written,omitempty"`
	WrittenInferred bool       `json:"tables_written_inferred,omitempty"`
	Progress        float64    `json:"progress,omitempty"`
	SecondsLeft     float64    `json:"seconds_left,omitempty"`
	LastOrigin      originJSON `json:"last_origin,omitempty"`
}

func processOf(s *model.Session) processJSON {
	process := processJSON{Library: s.Library, LastOrigin: originIn(s.Transcript(model.Hold{}).LastPlace())}
	if s.Progress != nil {
		process.Progress, process.SecondsLeft = rounded(s.Progress.Done), math.Ceil(s.Progress.Left)
	}
	if s.Written != nil {
		process.Written, process.WrittenInferred = s.Written.Tables, !s.Written.Certainty.IsSure()
	}
	return process
}

func codeOfBlocker(b timeline.Blocker) codeJSON {
	return codeOf(b.Origin, b.Via, b.Pause, b.Transcript, sqltext.Shape)
}
