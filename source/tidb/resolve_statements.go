package tidb

import (
	"slices"
	"strings"
	"time"

	"locktop/internal/reason"
	"locktop/model"
	"locktop/source/internal/fact"
)

// TiDB keeps the digests of only so many of a transaction's first statements.
const keptDigests = 50

// finished leaves out the digest of the running statement.
func (s *session) finished() []string {
	if n := len(s.row.digests); !s.Idle && n > 0 && n < keptDigests {
		return s.row.digests[:n-1]
	}
	return s.row.digests
}

// sighting is a statement as the process list showed it, with the values and the tags that its digest lacks.
type sighting struct {
	text        string
	cut         bool
	began, last time.Time
}

// sight remembers the running statement, or else corrects the idle time: TiDB counts that from the start of the last statement.
func (r *reading) sight(s *session) {
	seen, at := r.before.sightings[s.row.id], len(s.row.digests)-1
	switch latest, wasSeen := seen[at]; {
	case at < 0 || at >= keptDigests-1:
	case s.Idle && wasSeen:
		s.Time = model.Clocked(min(s.Time.About(), r.facts.takenAt.Sub(latest.last).Seconds()))
	case !s.Idle && s.Statement != "" && s.row.digests[at] == s.digest:
		seen = copyOf(seen)
		seen[at] = sighting{string(s.Statement), s.Cut, r.ago(s.Time.About()), r.facts.takenAt}
	}
	if seen != nil {
		r.next.sightings[s.row.id] = seen
	}
}

// findStatements shows what the blockers ran.
func (r *reading) findStatements() {
	for _, s := range r.inOrder() {
		if s.blocks && len(s.row.digests) < keptDigests {
			if earlier, complete := r.earlier(s); complete {
				s.Earlier = earlier
			} else if r.isSick(summaries) {
				r.Notice(model.SectionTransactions, reason.SummariesSlow, model.Reason{})
			}
		}
	}
}

// earlier has a session's finished statements: as they were seen, or else as their digests give them.
func (r *reading) earlier(s *session) (statements []model.Statement, complete bool) {
	complete = true
	for at, digest := range s.finished() {
		if seen, wasSeen := r.next.sightings[s.row.id][at]; wasSeen {
			ago, ran := r.facts.takenAt.Sub(seen.began).Seconds(), seen.last.Sub(seen.began).Seconds()
			statements = append(statements, model.Statement{SQL: model.SQL(seen.text), Cut: seen.cut, Ago: ago, Seconds: ran})
			continue
		}
		decoded, known := r.decode([]string{digest})
		statements, complete = append(statements, decoded...), complete && known
	}
	return statements, complete
}

// decode asks once for each digest: that searches every node.
func (r *reading) decode(digests []string) (statements []model.Statement, complete bool) {
	const mostTexts = 2000
	if len(r.next.texts) > mostTexts {
		clear(r.next.texts)
	}
	complete = true
	for _, digest := range digests {
		text, known := r.next.texts[digest]
		if !known && !r.isSick(everyNode) && !r.isSick(summaries) {
			switch reply := fact.Ask(&r.Questions, r.facts.texts, digest); {
			case hasHung(reply.Err):
				r.next.sickUntil[summaries] = r.facts.takenAt.Add(rest)
			case reply.Read:
				text = strings.Join(reply.Rows, "")
				r.next.texts[digest] = text
			}
		}
		if complete = complete && text != ""; !slices.Contains([]string{"", "begin", "start transaction"}, text) {
			statements = append(statements, model.Statement{SQL: model.SQL(text)})
		}
	}
	return statements, complete
}
