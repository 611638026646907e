package lab

import (
	"slices"

	"locktop/internal/remedy"
)

// Workloads are all of them.
var Workloads = slices.Concat(queueWorkloads, shopWorkloads, batchWorkloads, keyWorkloads)

const (
	onlyTiming    = "it changes when a tool or a command runs, and no statement of a program"
	needsACluster = "it needs a cluster of several nodes"
	aboutMachines = "it is about where work runs, and changes no statement of a program"
)

// NoInvariant are the remedies that have no program, each with the reason.
var NoInvariant = map[*remedy.Remedy]string{
	remedy.TiDBIdleTimeout: "it needs a live TiDB",
	remedy.TiDBLockTTL:     "it needs a live TiDB",
	remedy.RecoverXA:       "it adds the recovery that XA requires, and gives up nothing; its case commits the branch",
	remedy.CheckMigration:  "it is a check, and changes no statement",
	remedy.UnlockSooner:    onlyTiming,
	remedy.AvoidQueries:    onlyTiming,
	remedy.AfterBackup:     onlyTiming,
	remedy.QueryGuard:      onlyTiming,
	remedy.PerconaLimit:    onlyTiming,
	remedy.QuietCutOver:    onlyTiming,
	remedy.BackUpReplica:   aboutMachines,
	remedy.QuietReplica:    aboutMachines,
	remedy.MoreReplicas:    aboutMachines,
	remedy.MoreAppliers:    needsACluster,
	remedy.RollingDDL:      needsACluster,
	remedy.OneWriter:       needsACluster,
	remedy.KeepMajority:    needsACluster,
}

// The errors that programs expect.
var (
	duplicate = []uint16{1062}
	deadlock  = []uint16{1213}
	// MariaDB gives 1205 for NOWAIT too.
	gaveUp = []uint16{1205, 3572}
)

var withSkipLocked = []string{"8.4", "8.0", "9", MariaDB}
