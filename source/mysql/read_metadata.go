package mysql

import (
	"strings"

	"locktop/internal/link"
	"locktop/internal/lockmode"
	"locktop/source/internal/fact"
	"locktop/source/mysql/internal/facts"
)

func scanMetadataLock(row link.Row) facts.MetadataLock {
	return facts.MetadataLock{
		Namespace: row.Text("object_type"), Schema: row.Text("object_schema"), Name: row.Text("object_name"),
		Mode: lockmode.Metadata(row.Text("lock_type")), Granted: row.Text("lock_status") == "GRANTED",
		Owner: row.Text("owner_thread_id"), Event: row.Int("owner_event_id"),
	}
}

func (r reader) metadataLocks() {
	fill(r, &r.facts.MetadataLocks, fact.All, scanMetadataLock, `SELECT object_type, object_schema, object_name, lock_type, lock_status, owner_thread_id, owner_event_id
		FROM performance_schema.metadata_locks WHERE lock_status IN ('GRANTED', 'PENDING')`)
}

// scanLockInfo respells the plugin's rows as metadata_locks would have them.
func scanLockInfo(row link.Row) facts.MetadataLock {
	namespace := strings.ToUpper(strings.TrimSuffix(strings.TrimSuffix(row.Text("lock_type"), " lock"), " metadata"))
	l := facts.MetadataLock{
		Namespace: strings.TrimPrefix(namespace, "STORED "), Schema: row.Text("table_schema"), Name: row.Text("table_name"),
		Mode: lockmode.Metadata(strings.TrimPrefix(row.Text("lock_mode"), "MDL_")), Granted: true, Owner: row.Text("thread_id"),
	}
	if namespace == "USER" {
		l.Namespace, l.Mode = "USER LEVEL LOCK", lockmode.Exclusive
	}
	return l
}

func (r reader) metadataLockInfo() {
	fill(r, &r.facts.MetadataLockInfo, fact.All, scanLockInfo, "SELECT thread_id, lock_mode, lock_type, table_schema, table_name FROM information_schema.metadata_lock_info")
}

func (r reader) tableHandles() {
	fill(r, &r.facts.TableHandles, fact.All, func(row link.Row) facts.TableHandle {
		return facts.TableHandle{Thread: row.Text("owner_thread_id"), Table: row.Text("object_schema") + "." + row.Text("object_name")}
	}, `SELECT DISTINCT owner_thread_id, object_schema, object_name FROM performance_schema.table_handles
		WHERE owner_thread_id > 0 AND object_type = 'TABLE'`)
}

func (r reader) openTables() {
	fill(r, &r.facts.OpenTables, fact.All, func(row link.Row) facts.OpenTable {
		return facts.OpenTable{Table: row.Text("database") + "." + row.Text("table"), InUse: int(row.Int("in_use"))}
	}, "SHOW OPEN TABLES WHERE In_use > 0")
}

func (r reader) namedLock(name string) {
	fill(r, &r.facts.NamedLocks, name, column("holder"), "SELECT IS_USED_LOCK(?) AS holder", name)
}
