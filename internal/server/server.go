// Package server opens a running server, and chooses the source by what answers.
package server

import (
	"context"
	"sync/atomic"

	"locktop/internal/connect"
	"locktop/internal/link"
	"locktop/model"
	"locktop/source"
	"locktop/source/mysql"
	"locktop/source/tidb"
)

// SourceOf chooses the source for a link.
func SourceOf(l *link.Link) source.Live {
	if l.Server().Flavor == model.TiDB {
		return tidb.New(l)
	}
	return mysql.New(l)
}

// Server connects at its first reading, so it need not be up yet. Until one has
// succeeded, only Snapshot, Connect, Reserve and Close may be called.
type Server struct {
	source.Live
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
	s.Live = SourceOf(l)
	s.link.Store(l)
	l.Reserve(s.reserve.Load())
	return nil
}

// Snapshot connects first, if that has not been done.
func (s *Server) Snapshot(ctx context.Context) (*model.Snapshot, error) {
	if err := s.Connect(ctx); err != nil {
		return nil, err
	}
	return s.Live.Snapshot(ctx)
}

// Reserve says whether to keep connections ready for details and for a kill.
func (s *Server) Reserve(reserve bool) {
	s.reserve.Store(reserve)
	if l := s.link.Load(); l != nil {
		l.Reserve(reserve)
	}
}

// Close closes every connection.
func (s *Server) Close() {
	if l := s.link.Load(); l != nil {
		l.Close()
	}
}
