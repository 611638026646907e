package reason

// Fixes for a managed server, and kills that would be refused.
var (
	InParameterGroup     = define("in-parameter-group")
	InServerParameters   = define("in-server-parameters")
	InDatabaseFlags      = define("in-database-flags")
	ThenRestart          = define("then-restart")
	ServiceLacksIt       = define("service-lacks-it")
	UseHoldersAccount    = define("use-holders-account")
	KillWillBeRefused    = define("kill-will-be-refused")
	KillMayBeRefused     = define("kill-may-be-refused")
	SystemUserHides      = define("system-user-hides")
	InItsCommit          = define("in-its-commit")
	FindWhatHoldsCommits = define("find-what-holds-commits")
	WaitedThen           = define("waited-then")
)
