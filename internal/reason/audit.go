package reason

// What an audit finds, and why it cannot tell.
var (
	OnlySlowStatements = define("only-slow-statements")
	LogIsSampled       = define("log-is-sampled")
	NothingLocks       = define("nothing-locks")
	LogEverything      = define("log-everything")
	RunsStoredCode     = define("runs-stored-code")
	TableNotInSchema   = define("table-not-in-schema")
	LocksEveryRow      = define("locks-every-row")
	LocksManyRows      = define("locks-many-rows")
	IdlesWithLock      = define("idles-with-lock")
	SlowWithLock       = define("slow-with-lock")
	MayLackKeys        = define("may-lack-keys")
)
