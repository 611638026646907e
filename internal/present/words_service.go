package present

import "locktop/internal/reason"

var serviceWords = wording{
	reason.InParameterGroup.Code:   "In the DB parameter group, set {name}.",
	reason.InServerParameters.Code: "In the server parameters, set {name}.",
	reason.InDatabaseFlags.Code:    "In the database flags, set {name}.",
	reason.ThenRestart.Code:        "{1} Then restart the server.",
	reason.ServiceLacksIt.Code:     "{name} has no way to install the plugin that would show it.",
	reason.UseHoldersAccount.Code: "{name} grants nobody SUPER on this release. Connect as the holder's own account, which may kill its " +
		"connections.",
	reason.KillWillBeRefused.Code: "The server will refuse this kill. To allow it: {1}",
	reason.KillMayBeRefused.Code:  "It is refused if {name} has SYSTEM_USER, as GRANT ALL ON *.* gives.",
	reason.SystemUserHides.Code: "Nothing, but a kill is refused where the holder's account has SYSTEM_USER, as each with GRANT ALL ON *.* " +
		"has.",
	reason.InItsCommit.Code:          "has been in its commit for {time}",
	reason.FindWhatHoldsCommits.Code: "A kill cannot end a commit. Look for a full or slow disk, or a replica that the server waits for.",
	reason.WaitedThen.Code:           "a statement like it waited at that time, and the server does not count this error",
}
