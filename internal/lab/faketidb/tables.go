package faketidb

import "strings"

// tables are TiDB's lock tables, with the columns and types of a release.
func tables(release string) []string {
	since := func(first, columns string) string {
		if release < first {
			return ""
		}
		return columns
	}
	const u64 = "BIGINT UNSIGNED"
	key, states := "`KEY` VARCHAR(64)", "'Normal'"
	if release >= "5.2" {
		key, states = "`KEY` TEXT", "'Idle', 'Running'"
	}
	statements := []string{
		"DROP DATABASE IF EXISTS tidb", "CREATE DATABASE tidb", "DROP TABLE IF EXISTS mysql.tidb_mdl_info, mysql.tidb_ddl_job",
		"CREATE TABLE tidb.data_lock_waits (" + key + " NOT NULL" + since("5.2", ", KEY_INFO TEXT") + ", TRX_ID " + u64 + " NOT NULL, CURRENT_HOLDING_TRX_ID " + u64 +
			" NOT NULL, SQL_DIGEST VARCHAR(64)" + since("5.2", ", SQL_DIGEST_TEXT TEXT") + ")",
		"CREATE TABLE tidb.cluster_tidb_trx (INSTANCE VARCHAR(64), ID " + u64 + " NOT NULL, START_TIME TIMESTAMP(6) NULL, CURRENT_SQL_DIGEST VARCHAR(64)" +
			since("5.2", ", CURRENT_SQL_DIGEST_TEXT TEXT") + ", STATE ENUM(" + states + ", 'LockWaiting', 'Committing', 'RollingBack'), WAITING_START_TIME TIMESTAMP(6) NULL," +
			" MEM_BUFFER_KEYS BIGINT, MEM_BUFFER_BYTES BIGINT, SESSION_ID " + u64 + ", USER VARCHAR(16), DB VARCHAR(64), ALL_SQL_DIGESTS TEXT" +
			since("6.3", ", RELATED_TABLE_IDS TEXT") + since("7.2", ", WAITING_TIME DOUBLE") + ")",
		"CREATE TABLE tidb.cluster_deadlocks (INSTANCE VARCHAR(64), DEADLOCK_ID BIGINT NOT NULL, OCCUR_TIME TIMESTAMP(6) NULL, RETRYABLE TINYINT(1) NOT NULL, TRY_LOCK_TRX_ID " + u64 +
			" NOT NULL, CURRENT_SQL_DIGEST VARCHAR(64)" + since("5.2", ", CURRENT_SQL_DIGEST_TEXT TEXT") + ", " + key + since("5.2", ", KEY_INFO TEXT") + ", TRX_HOLDING_LOCK " + u64 + " NOT NULL)",
		"CREATE TABLE tidb.cluster_processlist (INSTANCE VARCHAR(64), ID " + u64 + " NOT NULL, USER VARCHAR(16), HOST VARCHAR(64), DB VARCHAR(64), COMMAND VARCHAR(16), TIME INT," +
			" STATE VARCHAR(64), INFO LONGTEXT, DIGEST VARCHAR(64), MEM " + u64 + ", DISK " + u64 + ", TxnStart VARCHAR(64)" +
			since("8.0", ", RESOURCE_GROUP VARCHAR(32), SESSION_ALIAS VARCHAR(64), ROWS_AFFECTED "+u64+", TIDB_CPU BIGINT, TIKV_CPU BIGINT") + ")",
		"CREATE TABLE tidb.cluster_statements_summary (INSTANCE VARCHAR(64), DIGEST VARCHAR(64), DIGEST_TEXT TEXT, LAST_SEEN TIMESTAMP NULL, PLAN TEXT," +
			" SCHEMA_NAME VARCHAR(64), SUM_EXEC_RETRY BIGINT, SUM_EXEC_RETRY_TIME BIGINT)",
		"CREATE TABLE tidb.client_errors_summary_global (ERROR_NUMBER BIGINT, ERROR_MESSAGE VARCHAR(1024), ERROR_COUNT BIGINT, WARNING_COUNT BIGINT," +
			" FIRST_SEEN TIMESTAMP NULL, LAST_SEEN TIMESTAMP NULL)",
		"CREATE VIEW tidb.tidb_trx AS SELECT * FROM tidb.cluster_tidb_trx WHERE instance = '" + Near + "'",
		"CREATE VIEW tidb.processlist AS SELECT * FROM tidb.cluster_processlist WHERE instance = '" + Near + "'",
		"CREATE VIEW tidb.deadlocks AS SELECT * FROM tidb.cluster_deadlocks WHERE instance = '" + Near + "'",
		since("6.3", "CREATE TABLE mysql.tidb_ddl_job (job_id BIGINT PRIMARY KEY, job_meta LONGBLOB)"),
		since("5.2", `CREATE FUNCTION tidb.decode_digests(list TEXT, most INT) RETURNS TEXT READS SQL DATA RETURN (SELECT JSON_ARRAYAGG(
			(SELECT MIN(digest_text) FROM tidb.cluster_statements_summary s WHERE s.digest = j.digest COLLATE utf8mb4_0900_ai_ci))
			FROM JSON_TABLE(list, '$[*]' COLUMNS (digest VARCHAR(64) PATH '$')) j)`),
		since("6.3", "CREATE TABLE mysql.tidb_mdl_info (job_id BIGINT PRIMARY KEY, version BIGINT, table_ids TEXT)"),
	}
	return strings.FieldsFunc(strings.Join(statements, "\x00"), func(r rune) bool { return r == 0 })
}
