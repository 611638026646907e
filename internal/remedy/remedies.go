package remedy

// For a transaction that keeps its locks too long.
var (
	CommitAlways    = define("commit-always")
	MoveWorkOut     = define("move-work-out")
	LockLast        = define("lock-last")
	Batches         = define("batches")
	ShortPieces     = define("short-pieces")
	ShortStatement  = define("short-statement")
	OneConnection   = define("one-connection")
	RollBackOnError = define("roll-back-on-error")
	RecoverXA       = define("recover-xa")
	TiDBIdleTimeout = define("tidb-idle-timeout")
	TiDBLockTTL     = define("tidb-lock-ttl")
)

// For a row that many want.
var (
	SplitRow       = define("split-row")
	OneUpdate      = define("one-update")
	NoWait         = define("no-wait")
	OwnTransaction = define("own-transaction")
	SkipLocked     = define("skip-locked")
	SelectToClaim  = define("select-to-claim")
	ClaimAlone     = define("claim-alone")
)

// For a lock that covers more than its statement needs.
var (
	AddIndex    = define("add-index")
	StillScans  = define("still-scans")
	EnableIndex = define("enable-index")
	CheckIndex  = define("check-index")
	QuoteValue  = define("quote-value")
	Escape      = define("escape")
	SelectFirst = define("select-first")
	LockOf      = define("lock-of")
	ReadApart   = define("read-apart")
	LowerLevel  = define("lower-level")
	NoGapLocks  = define("no-gap-locks")
	CopyFreely  = define("copy-freely")
	SplitParent = define("split-parent")
	NoTrigger   = define("no-trigger")
)

// For a lock on a table or on the server.
var (
	ShortTimeout   = define("short-timeout")
	CheckMigration = define("check-migration")
	UnlockSooner   = define("unlock-sooner")
	AvoidQueries   = define("avoid-queries")
	NoLockTables   = define("no-lock-tables")
	UseInnoDB      = define("use-innodb")
	Interleave     = define("interleave")
	ReleaseName    = define("release-name")
)

// For backup and migration tools.
var (
	Snapshot      = define("snapshot")
	AfterBackup   = define("after-backup")
	BackUpReplica = define("back-up-replica")
	QueryGuard    = define("query-guard")
	PerconaLimit  = define("percona-limit")
	QuietCutOver  = define("quiet-cut-over")
)

// For replication.
var (
	MoreReplicas  = define("more-replicas")
	MoreAppliers  = define("more-appliers")
	RollingDDL    = define("rolling-ddl")
	KeepMajority  = define("keep-majority")
	SmallOnSource = define("small-on-source")
	QuietReplica  = define("quiet-replica")
	OneWriter     = define("one-writer")
)

// For deadlocks.
var (
	TableOrder    = define("table-order")
	RowOrder      = define("row-order")
	SortBatch     = define("sort-batch")
	ByPrimaryKey  = define("by-primary-key")
	LockFirst     = define("lock-first")
	ReadShared    = define("read-shared")
	ParentsFirst  = define("parents-first")
	TakeTurns     = define("take-turns")
	UniqueKey     = define("unique-key")
	PlainInsert   = define("plain-insert")
	UpdateInstead = define("update-instead")
	ShorterChains = define("shorter-chains")
	Retry         = define("retry")
)
