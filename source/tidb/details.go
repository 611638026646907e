package tidb

import (
	"context"
	"encoding/json"
	"slices"

	"locktop/internal/link"
	"locktop/model"
)

const (
	wholeText = 64 << 10
	// TiDB keeps the digests of only so many of a transaction's first statements.
	keptDigests = 50
	mostTexts   = 2000
)

func (f *found) Details(ctx context.Context) model.Details {
	s := f.session
	f.readWholeStatement(ctx, s)
	f.decode(ctx, s.finished())
	d := model.Details{Statement: s.Statement, Earlier: f.earlier(s)}
	if slices.ContainsFunc(s.finished(), func(digest string) bool { return f.memory.texts[digest] == "" }) {
		d.Notes = append(d.Notes, "Some earlier statements are not in the statement summaries, or this account may not read those.")
	}
	if len(s.digests) >= keptDigests {
		d.Notes = append(d.Notes, "TiDB keeps only a transaction's first 50 statements.")
	}
	return d
}

// readWholeStatement reports whether the session's statement is now complete.
func (r *reading) readWholeStatement(ctx context.Context, s *session) bool {
	if len(s.Statement) < pollText {
		return true
	}
	whole := false
	// A failure leaves the text cut.
	_ = r.conn.Each(ctx, "SELECT LEFT(info, ?) AS info FROM information_schema.cluster_processlist WHERE instance = ? AND digest = ? AND id = "+link.IDs(s.number),
		func(row link.Row) { s.Statement, whole = row.Text("info"), len(row.Text("info")) < wholeText }, wholeText, s.Node, s.digest)
	return whole
}

// finished leaves out the digest of the running statement.
func (s *session) finished() []string {
	if n := len(s.digests); !s.Idle && n > 0 && n < keptDigests {
		return s.digests[:n-1]
	}
	return s.digests
}

func (r *reading) earlier(s *session) []model.Statement {
	var list []model.Statement
	for _, digest := range s.finished() {
		if text := r.memory.texts[digest]; text != "" && text != "begin" && text != "start transaction" {
			list = append(list, model.Statement{SQL: text})
		}
	}
	return list
}

// decode looks up the digests that are new, and reports whether there were any.
// A digest that cannot be found is not asked for again.
func (r *reading) decode(ctx context.Context, digests []string) bool {
	texts := r.memory.texts
	digests = slices.DeleteFunc(slices.Clone(digests), func(digest string) bool { _, asked := texts[digest]; return asked })
	if len(digests) == 0 {
		return false
	}
	if len(texts) > mostTexts {
		clear(texts)
	}
	list, _ := json.Marshal(digests)
	var decoded []string
	err := r.conn.Each(ctx, "SELECT TIDB_DECODE_SQL_DIGESTS(?, 1024) AS texts", func(row link.Row) {
		_ = json.Unmarshal([]byte(row.Text("texts")), &decoded) // NULL, with a warning, on bad input
	}, string(list))
	decoded = append(decoded, make([]string, len(digests))...)
	for i, digest := range digests {
		texts[digest] = decoded[i]
	}
	if err != nil { // 5.1 lacks the function
		marks, args := link.Marks(digests)
		_ = r.conn.Each(ctx, "SELECT digest, digest_text FROM information_schema.cluster_statements_summary WHERE digest IN ("+marks+")",
			func(row link.Row) { texts[row.Text("digest")] = row.Text("digest_text") }, args...)
	}
	return true
}

// readLastStatement shows what the blockers ran. Decoding searches every node,
// so a poll does it for one transaction at most.
func (r *reading) readLastStatement(ctx context.Context) {
	asked := false
	for id := range r.blockers() {
		if s := r.sessions[id]; len(s.digests) < keptDigests {
			asked = asked || r.decode(ctx, s.finished())
			if !slices.ContainsFunc(s.finished(), func(digest string) bool { return r.memory.texts[digest] == "" }) {
				s.Earlier = r.earlier(s)
			}
		}
	}
}
