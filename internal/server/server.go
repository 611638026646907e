// Package server opens a running server, and chooses the source by what answers.
package server

import (
	"context"
	"sync/atomic"
	"time"

	"locktop/internal/connect"
	"locktop/internal/doctor"
	"locktop/internal/link"
	"locktop/model"
	"locktop/source"
	"locktop/source/mysql"
	"locktop/source/tidb"
)

// Source is all that a running server can be asked.
type Source interface {
	source.Live
	// Sample is a reading of only the waits. SampleGap is the least time from one reading to the next.
	Sample(ctx context.Context) (*model.Snapshot, error)
	SampleGap() time.Duration
	// KillSome kills the first few of a group after one recheck of them all.
	KillSome(ctx context.Context, targets []model.Target, mode model.KillMode) []model.Kill
	// Holders is about a DDL on the tables, or else about the statements of a plan.
	Holders(ctx context.Context, tables []string, plan ...model.Planned) (model.Holders, error)
	// Doctor says what the server and the account hide.
	Doctor(ctx context.Context) ([]doctor.Check, error)
	// Replicas counts those that have reported no address as unnamed.
	Replicas(ctx context.Context) (addresses []string, unnamed int, err error)
}

// SourceOf chooses the source for a link.
func SourceOf(l *link.Link) Source {
	if l.Server().Flavor == model.TiDB {
		return tidb.New(l).(Source)
	}
	return mysql.New(l).(Source)
}

// Server connects at its first reading, so it need not be up yet. Until one has
// succeeded, only Snapshot, Connect, Reserve and Close may be called.
type Server struct {
	Source
	connector *connect.Connector
	link      atomic.Pointer[link.Link]
	reserve   atomic.Bool
}

// New checks the settings, and does not connect.
func New(settings connect.Settings) (*Server, error) {
	connector, err := connect.New(settings)
	return &Server{connector: connector}, err
}

// Open is New and Connect.
func Open(ctx context.Context, settings connect.Settings) (*Server, error) {
	s, err := New(settings)
	if err == nil {
		err = s.Connect(ctx)
	}
	return s, err
}

// Address is host:port, or the socket's path.
func (s *Server) Address() string { return s.connector.Address }

// Connect does nothing once it has succeeded.
func (s *Server) Connect(ctx context.Context) error {
	if s.link.Load() != nil {
		return nil
	}
	l, err := link.Open(ctx, s.connector, false)
	if err != nil {
		return err
	}
	s.Source = SourceOf(l)
	s.link.Store(l)
	l.Reserve(s.reserve.Load())
	return nil
}

// Snapshot connects first, if that has not been done.
func (s *Server) Snapshot(ctx context.Context) (*model.Snapshot, error) {
	if err := s.Connect(ctx); err != nil {
		return nil, err
	}
	return s.Source.Snapshot(ctx)
}

// Reserve says whether to keep connections ready for details and for a kill.
func (s *Server) Reserve(reserve bool) {
	s.reserve.Store(reserve)
	if l := s.link.Load(); l != nil {
		l.Reserve(reserve)
	}
}

// HasSchema reports whether the account can see a database of this name.
func (s *Server) HasSchema(ctx context.Context, name string) bool {
	return s.link.Load().HasSchema(ctx, name)
}

// Close closes every connection.
func (s *Server) Close() {
	if l := s.link.Load(); l != nil {
		l.Close()
	}
}
