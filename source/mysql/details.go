package mysql

import (
	"context"
	"strings"
	"time"

	"locktop/internal/link"
	"locktop/model"
)

// wholeText is the most of a statement that is read on demand.
const wholeText = 64 << 10

func (s *server) Details(ctx context.Context, target model.Target) model.Details {
	d := model.Details{At: time.Now(), Session: target.Session.ID}
	err := s.link.Use(ctx, link.Inspect, func(ctx context.Context, c *link.Conn) error {
		r, found, why := s.find(ctx, c, target)
		if found == nil {
			d.Notes = append(d.Notes, "Nothing more was read: "+why+".")
			return nil
		}
		if d.Statement = found.Statement; len(d.Statement) >= wholeText {
			d.Notes = append(d.Notes, "The statement is cut at 64 KB.")
		}
		d.Earlier = statements(found.earlier())
		if found.past != nil && !found.pastKnown() {
			d.Notes = append(d.Notes, "The server keeps only a connection's last few statements, so there may have been more.")
		}
		d.Program = r.readProgram(ctx, found.ID)
		return nil
	})
	if err != nil {
		d.Notes = append(d.Notes, "Nothing more was read: "+err.Error()+".")
	}
	return d
}

// find reads the target afresh, with its history and its whole statement. When
// it is no longer what was seen, find says why instead.
func (s *server) find(ctx context.Context, c *link.Conn, target model.Target) (r *reading, found *session, why string) {
	if c.ProxySQL {
		return nil, nil, "behind ProxySQL the id could be another connection's"
	}
	r, fresh := s.recheck(ctx, c, target.Session.ID)
	if why = target.Differs(fresh); why != "" {
		return nil, nil, why
	}
	found = r.sessions[target.Session.ID]
	r.readHistory(ctx, []*session{found})
	if len(found.Statement) >= pollText-4 {
		// A failure leaves the text cut, and EXPLAIN refuses that.
		found.cut = true
		_ = r.readProcesslist(ctx, found.ID, wholeText, func(row link.Row) {
			if whole := row.Text("info"); strings.HasPrefix(whole, found.Statement[:pollText/2]) {
				found.Statement, found.cut = whole[:min(len(whole), wholeText)], len(whole) >= wholeText
			}
		})
	}
	return r, found, ""
}

func (r *reading) readProgram(ctx context.Context, id string) string {
	attributes := map[string]string{}
	if !r.threadsRead || r.conn.Each(ctx, `SELECT attr_name, attr_value FROM performance_schema.session_connect_attrs
		WHERE processlist_id = `+link.IDs(id), func(row link.Row) { attributes[row.Text("attr_name")] = row.Text("attr_value") }) != nil {
		return ""
	}
	var parts []string
	for _, part := range []string{attributes["program_name"], strings.TrimSpace(attributes["_client_name"] + " " + attributes["_client_version"])} {
		if part != "" {
			parts = append(parts, part)
		}
	}
	if pid := attributes["_pid"]; pid != "" {
		parts = append(parts, "pid "+pid)
	}
	return strings.Join(parts, ", ")
}
