package mysql

import (
	"context"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/model"
)

func mariaDB() dialect {
	d := mysql57()
	d.noWait, d.listsReaders = true, true
	d.grantedLocks = (*reading).readMetadataLockInfo
	d.ownPlan, d.ownPlanHangs = "SET STATEMENT max_statement_time = 1 FOR SHOW EXPLAIN FOR ", true
	d.textPlan = "EXPLAIN EXTENDED "
	d.showHolders = "INSTALL SONAME 'metadata_lock_info';"
	d.killPrivilege = "CONNECTION ADMIN ON *.*"
	return d
}

// readerID is the id of every MariaDB transaction that has written nothing.
const readerID = "0"

// readMetadataLockInfo uses the optional plugin, which lists no pending requests.
func (r *reading) readMetadataLockInfo(ctx context.Context) []claim {
	var claims []claim
	err := r.conn.Each(ctx, `SELECT thread_id, lock_mode, lock_type, table_schema, table_name
		FROM information_schema.metadata_lock_info`, func(row link.Row) {
		space := strings.ToUpper(strings.TrimSuffix(strings.TrimSuffix(row.Text("lock_type"), " lock"), " metadata"))
		c := newClaim(strings.TrimPrefix(space, "STORED "), row.Text("table_schema"), row.Text("table_name"),
			strings.TrimPrefix(row.Text("lock_mode"), "MDL_"))
		if space == "USER" {
			c = newClaim(spaceNamed, "", row.Text("table_schema"), exclusive)
		}
		if c.owner, c.granted = r.sessions[row.Text("thread_id")], true; c.owner != nil {
			claims = append(claims, c)
		}
	})
	if err != nil {
		r.add(r.conn.Failure(model.SectionMetadata, "metadata_lock_info, so holders are inferred", err, needProcess))
	}
	return claims
}

// fromBackupMode maps MariaDB's one backup lock, which has a mode for each
// purpose, to MySQL's global lock. A backup stage keeps its own kind.
func fromBackupMode(mode string) claim {
	c := claim{object: object{space: spaceGlobal}, mode: intentionExclusive}
	switch mode = strings.TrimPrefix(mode, "BACKUP_"); {
	case strings.HasPrefix(mode, "FTWRL"):
		c.mode = shared
	case slices.Contains([]string{"FLUSH", "WAIT_FLUSH", "WAIT_DDL", "WAIT_COMMIT"}, mode):
		c.mode, c.backupStage = shared, true
	case mode == "START", mode == "BLOCK_DDL":
		c.mode = ""
	}
	return c
}
