// Package lockmode has the modes of the servers' locks, and which of them conflict.
package lockmode

import (
	"slices"
	"strings"
)

// Metadata is the mode of a metadata lock, as metadata_locks spells it.
type Metadata string

// The modes of locks on objects and scopes.
const (
	IntentionExclusive Metadata = "INTENTION_EXCLUSIVE"
	Shared             Metadata = "SHARED"
	SharedHighPriority Metadata = "SHARED_HIGH_PRIO"
	SharedRead         Metadata = "SHARED_READ"
	SharedWrite        Metadata = "SHARED_WRITE"
	SharedWriteLow     Metadata = "SHARED_WRITE_LOW_PRIO"
	Upgradable         Metadata = "SHARED_UPGRADABLE"
	ReadOnly           Metadata = "SHARED_READ_ONLY"
	NoWrite            Metadata = "SHARED_NO_WRITE"
	NoReadWrite        Metadata = "SHARED_NO_READ_WRITE"
	Exclusive          Metadata = "EXCLUSIVE"
)

// The modes of MariaDB's one backup lock, which is also its global read lock.
const (
	BackupStart      Metadata = "BACKUP_START"
	BackupFlush      Metadata = "BACKUP_FLUSH"
	BackupWaitFlush  Metadata = "BACKUP_WAIT_FLUSH"
	BackupWaitDDL    Metadata = "BACKUP_WAIT_DDL"
	BackupWaitCommit Metadata = "BACKUP_WAIT_COMMIT"
	BackupFTWRL1     Metadata = "BACKUP_FTWRL1"
	BackupFTWRL2     Metadata = "BACKUP_FTWRL2"
	BackupDML        Metadata = "BACKUP_DML"
	BackupTransDML   Metadata = "BACKUP_TRANS_DML"
	BackupSysDML     Metadata = "BACKUP_SYS_DML"
	BackupDDL        Metadata = "BACKUP_DDL"
	BackupBlockDDL   Metadata = "BACKUP_BLOCK_DDL"
	BackupAlterCopy  Metadata = "BACKUP_ALTER_COPY"
	BackupCommit     Metadata = "BACKUP_COMMIT"
)

var (
	backupStages = []Metadata{BackupStart, BackupFlush, BackupWaitFlush, BackupWaitDDL, BackupWaitCommit}
	backupWrites = []Metadata{BackupDML, BackupTransDML, BackupSysDML, BackupDDL, BackupAlterCopy}
)

// waitsForGranted is the servers' first compatibility matrix, the strongest mode first.
var waitsForGranted = map[Metadata][]Metadata{
	IntentionExclusive: {Exclusive, Shared},
	Shared:             {Exclusive, IntentionExclusive},
	SharedHighPriority: {Exclusive},
	SharedRead:         {Exclusive, NoReadWrite},
	SharedWrite:        {Exclusive, NoReadWrite, NoWrite, ReadOnly},
	SharedWriteLow:     {Exclusive, NoReadWrite, NoWrite, ReadOnly},
	Upgradable:         {Exclusive, NoReadWrite, NoWrite, Upgradable},
	ReadOnly:           {Exclusive, NoReadWrite, SharedWriteLow, SharedWrite},
	NoWrite:            {Exclusive, NoReadWrite, NoWrite, Upgradable, SharedWriteLow, SharedWrite},
	NoReadWrite:        {Exclusive, NoReadWrite, NoWrite, ReadOnly, Upgradable, SharedWriteLow, SharedWrite, SharedRead},
	Exclusive: {
		Exclusive, NoReadWrite, NoWrite, ReadOnly, Upgradable, SharedWriteLow, SharedWrite, SharedRead,
		SharedHighPriority, Shared, IntentionExclusive,
	},

	BackupStart:      append([]Metadata{BackupBlockDDL}, backupStages...),
	BackupWaitFlush:  {BackupDML},
	BackupWaitDDL:    {BackupDML, BackupDDL},
	BackupWaitCommit: {BackupDML, BackupSysDML, BackupDDL, BackupCommit},
	BackupFTWRL1:     backupWrites,
	BackupFTWRL2:     append([]Metadata{BackupCommit}, backupWrites...),
	BackupDML:        {BackupFTWRL2, BackupFTWRL1, BackupWaitCommit, BackupWaitDDL, BackupWaitFlush, BackupFlush},
	BackupTransDML:   {BackupFTWRL2, BackupFTWRL1},
	BackupSysDML:     {BackupFTWRL2, BackupFTWRL1, BackupWaitCommit},
	BackupDDL:        {BackupFTWRL2, BackupFTWRL1, BackupWaitCommit, BackupWaitDDL, BackupBlockDDL},
	BackupBlockDDL:   append([]Metadata{BackupDDL}, backupStages...),
	BackupAlterCopy:  {BackupFTWRL2, BackupFTWRL1},
	BackupCommit:     {BackupFTWRL2, BackupWaitCommit},
}

// yieldsToPending is the second matrix: the waiting modes that go before a request.
var yieldsToPending = map[Metadata][]Metadata{
	IntentionExclusive: {Exclusive, Shared},
	Shared:             {Exclusive},
	SharedRead:         {Exclusive, NoReadWrite},
	SharedWrite:        {Exclusive, NoReadWrite, NoWrite},
	SharedWriteLow:     {Exclusive, NoReadWrite, NoWrite, ReadOnly},
	Upgradable:         {Exclusive},
	ReadOnly:           {Exclusive, NoReadWrite, SharedWrite},
	NoWrite:            {Exclusive},
	NoReadWrite:        {Exclusive},

	BackupDML:       waitsForGranted[BackupDML],
	BackupTransDML:  waitsForGranted[BackupTransDML],
	BackupSysDML:    waitsForGranted[BackupSysDML],
	BackupDDL:       waitsForGranted[BackupDDL],
	BackupAlterCopy: waitsForGranted[BackupAlterCopy],
	BackupCommit:    waitsForGranted[BackupCommit],
}

// Granted lists the granted modes that a request must wait for, the strongest first.
func (m Metadata) Granted() []Metadata { return waitsForGranted[m] }

// Pending lists the waiting modes that go before a request, the strongest first.
func (m Metadata) Pending() []Metadata { return yieldsToPending[m] }

// WaitsFor reports whether a request must wait for a granted mode.
func (m Metadata) WaitsFor(granted Metadata) bool { return slices.Contains(m.Granted(), granted) }

// IsBackup reports whether it is a mode of MariaDB's backup lock.
func (m Metadata) IsBackup() bool { return strings.HasPrefix(string(m), "BACKUP_") }

// IsBackupStage reports whether BACKUP STAGE takes it.
func (m Metadata) IsBackupStage() bool {
	return m == BackupBlockDDL || slices.Contains(backupStages, m)
}

// AsInMySQL is the mode in which MySQL takes the lock that has the same purpose.
func (m Metadata) AsInMySQL() Metadata {
	switch {
	case !m.IsBackup():
		return m
	case m.IsBackupStage(), m == BackupFTWRL1, m == BackupFTWRL2:
		return Shared
	}
	return IntentionExclusive
}

// IsLockTables reports whether LOCK TABLES takes it.
func (m Metadata) IsLockTables() bool { return m == ReadOnly || m == NoReadWrite }

// Namespace is a family of metadata locks, as metadata_locks spells it.
type Namespace string

// The namespaces that locktop knows the rules of.
const (
	TableSpace     Namespace = "TABLE"
	SchemaSpace    Namespace = "SCHEMA"
	GlobalSpace    Namespace = "GLOBAL"
	CommitSpace    Namespace = "COMMIT"
	BackupSpace    Namespace = "BACKUP LOCK"
	BinlogSpace    Namespace = "BINLOG"
	UserLockSpace  Namespace = "USER LEVEL LOCK"
	ServiceSpace   Namespace = "LOCKING SERVICE"
	FunctionSpace  Namespace = "FUNCTION"
	ProcedureSpace Namespace = "PROCEDURE"
)
