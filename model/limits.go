package model

import "time"

// Limits are the thresholds that both the check and the screen's colours use.
type Limits struct {
	Transaction  time.Duration
	Wait         time.Duration
	MetadataWait time.Duration
	// Waiters below zero selects the flavor's default.
	Waiters int
	// Connections is a percentage of the server's limit.
	Connections int
	// WaitingWarning and WaitingCritical are in seconds of waiting a second, over all connections.
	WaitingWarning, WaitingCritical float64
}

// DefaultLimits are thresholds to start from.
func DefaultLimits() Limits {
	return Limits{
		Transaction: time.Minute, Wait: 10 * time.Second, MetadataWait: 5 * time.Second, Waiters: -1, Connections: 80,
		WaitingWarning: 0.5, WaitingCritical: 5,
	}
}

// MostWaiters is the largest number of waiters that is still fine.
func (l Limits) MostWaiters(flavor Flavor) int {
	switch {
	case l.Waiters >= 0:
		return l.Waiters
	case flavor == TiDB:
		return 5
	}
	return 10
}

// Overdue reports whether a wait has passed the threshold for its kind.
func (l Limits) Overdue(w *Wait) bool {
	if w.Lock.Kind == KindMetadata {
		return w.Age.About() > l.MetadataWait.Seconds()
	}
	return w.Age.About() > l.Wait.Seconds()
}

// Crowded reports whether the server is close to refusing connections.
func (l Limits) Crowded(s Server) bool {
	return s.MaxConnections > 0 && s.Connections*100 > s.MaxConnections*l.Connections
}
