package report

import (
	"locktop/internal/present"
)

type fleetJSON struct {
	Format  int          `json:"format"`
	Servers []memberJSON `json:"servers"`
}

type memberJSON struct {
	Address string   `json:"address"`
	Name    string   `json:"name,omitempty"`
	Error   sentence `json:"error,omitempty"`
	Role    string   `json:"role,omitempty"`
	Waiters *int     `json:"waiters,omitempty"`
	Waiting *float64 `json:"waiting_seconds_per_second,omitempty"`
	Lag     *float64 `json:"lag_seconds,omitempty"`
	Root    string   `json:"root,omitempty"`
	Summary sentence `json:"summary,omitempty"`
}

// FleetState is the worst of the servers' checks.
func FleetState(members []present.Member) State {
	worst := OK
	for _, m := range members {
		state := Unknown
		if m.Answer != nil {
			state, _ = Check(m.Answer)
		}
		worst = worst.Worse(state)
	}
	return worst
}

// FleetJSON lists the servers in the order given.
func FleetJSON(members []present.Member) []byte {
	return document(fleetJSON{format, mapped(members, func(m present.Member) memberJSON {
		out := memberJSON{Address: m.Address, Error: sentence(m.Problem())}
		if m.Name != m.Address {
			out.Name = m.Name
		}
		if out.Error != "" {
			return out
		}
		a := m.Answer
		out.Role, out.Waiters, out.Waiting, out.Summary = present.Role(a.Snapshot.Replication), new(len(a.Snapshot.Waits)), new(rounded(a.Recent.Rate())), sentence(a.Headline().Text)
		if r := a.Snapshot.Replication; r != nil {
			out.Lag = r.Lag
		}
		if len(a.Roots) > 0 {
			out.Root = present.LeadingRoot(a.Graph).ID
		}
		return out
	})})
}

// Fleet is FleetJSON as text. No line is cut, for its end says why.
func Fleet(members []present.Member, width int) string {
	return present.Text(present.Fleet(members, width).Lines(len(members)))
}
