package mysql

import (
	"slices"
	"strings"

	"locktop/model"
)

// The namespaces of metadata locks, as metadata_locks spells them.
const (
	spaceTable  = "TABLE"
	spaceSchema = "SCHEMA"
	spaceGlobal = "GLOBAL"
	spaceCommit = "COMMIT"
	spaceBackup = "BACKUP LOCK"
	spaceNamed  = "USER LEVEL LOCK"
)

// The modes of metadata locks.
const (
	intentionExclusive = "INTENTION_EXCLUSIVE"
	shared             = "SHARED"
	sharedHighPriority = "SHARED_HIGH_PRIO"
	sharedRead         = "SHARED_READ"
	sharedWrite        = "SHARED_WRITE"
	sharedWriteLow     = "SHARED_WRITE_LOW_PRIO"
	upgradable         = "SHARED_UPGRADABLE"
	readOnly           = "SHARED_READ_ONLY"
	noWrite            = "SHARED_NO_WRITE"
	noReadWrite        = "SHARED_NO_READ_WRITE"
	exclusive          = "EXCLUSIVE"
)

// waitsForGranted lists, for each requested mode, the granted modes that it must wait for.
var waitsForGranted = map[string][]string{
	intentionExclusive: {shared, exclusive},
	shared:             {intentionExclusive, exclusive},
	sharedHighPriority: {exclusive},
	sharedRead:         {noReadWrite, exclusive},
	sharedWrite:        {readOnly, noWrite, noReadWrite, exclusive},
	sharedWriteLow:     {readOnly, noWrite, noReadWrite, exclusive},
	upgradable:         {upgradable, noWrite, noReadWrite, exclusive},
	readOnly:           {sharedWrite, sharedWriteLow, noReadWrite, exclusive},
	noWrite:            {sharedWrite, sharedWriteLow, upgradable, noWrite, noReadWrite, exclusive},
	noReadWrite:        {sharedRead, sharedWrite, sharedWriteLow, upgradable, readOnly, noWrite, noReadWrite, exclusive},
	exclusive: {
		intentionExclusive, shared, sharedHighPriority, sharedRead, sharedWrite, sharedWriteLow,
		upgradable, readOnly, noWrite, noReadWrite, exclusive,
	},
}

// yieldsToPending lists, for each requested mode, the pending modes that go before it.
var yieldsToPending = map[string][]string{
	intentionExclusive: {shared, exclusive},
	shared:             {exclusive},
	sharedRead:         {noReadWrite, exclusive},
	sharedWrite:        {noWrite, noReadWrite, exclusive},
	sharedWriteLow:     {readOnly, noWrite, noReadWrite, exclusive},
	upgradable:         {exclusive},
	readOnly:           {sharedWrite, noReadWrite, exclusive},
	noWrite:            {exclusive},
	noReadWrite:        {exclusive},
}

type object struct{ space, name string }

// claim is a metadata lock, granted or pending.
type claim struct {
	object
	mode    string
	owner   *session
	granted bool
	// evidence is set when the claim is inferred from a statement.
	evidence string
	// backupStage tells MariaDB's BACKUP STAGE from its global read lock.
	backupStage bool
}

func newClaim(space, schema, name, mode string) claim {
	if strings.HasPrefix(mode, "BACKUP_") {
		return fromBackupMode(mode)
	}
	return claim{object: object{space, strings.Trim(schema+"."+name, ".")}, mode: mode}
}

func (c claim) lock() model.Lock {
	l := model.Lock{Kind: model.KindMetadata, Object: c.name, Mode: c.mode}
	switch c.space {
	case spaceGlobal:
		l.Kind = model.KindGlobal
	case spaceCommit:
		l.Kind = model.KindCommit
	case spaceBackup:
		l.Kind = model.KindBackup
	case spaceNamed, "LOCKING SERVICE":
		l.Kind = model.KindNamed
	}
	return l
}

// claimTable finds claims by object, mode and status, in the order added.
type claimTable map[claimKey][]claim

type claimKey struct {
	object
	mode    string
	granted bool
}

func (t claimTable) add(c claim) {
	key := claimKey{c.object, c.mode, c.granted}
	t[key] = append(t[key], c)
}

// against lists others' claims that stand in a request's way.
func (t claimTable) against(request claim, granted bool) []claim {
	modes := yieldsToPending[request.mode]
	if granted {
		modes = waitsForGranted[request.mode]
	}
	var found []claim
	for _, mode := range slices.Backward(modes) {
		claims := t[claimKey{request.object, mode, granted}]
		found = append(found, claims[:min(len(claims), mostBlockers+2)]...)
	}
	found = slices.DeleteFunc(found, func(c claim) bool { return c.owner == request.owner })
	if len(found) > mostBlockers {
		slices.SortStableFunc(found, func(a, b claim) int { return rootsFirst(a.owner, b.owner) })
	}
	return found
}
