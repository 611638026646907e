package server

import (
	"time"

	"locktop/internal/paste"
	"locktop/model"
	"locktop/source/mysql"
	"locktop/source/tidb"
)

// Explain has the source of the evidence's kind of server make a reading of it, and say what to run next.
func Explain(evidence *paste.Evidence, now time.Time) (s *model.Snapshot, next []string) {
	if evidence.IsOfTiDB() {
		return tidb.Explain(evidence, now)
	}
	return mysql.Explain(evidence, now)
}
