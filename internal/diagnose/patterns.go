package diagnose

import (
	"slices"
	"strings"

	"locktop/internal/indexing"
	"locktop/internal/reason"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Pattern is a well-known way to deadlock.
type Pattern struct {
	Code string
	// Story follows the parties' names: "locked a and b in opposite order".
	Story model.Reason
	Fix   remedy.Advice
}

// story has no key or other value in it, so it needs no masking.
type story struct {
	text model.Reason
	fix  remedy.Advice
}

// patterns are tried in order. Each returns nil unless the report or the steps bear it out.
var patterns = []struct {
	code  string
	apply func(cycle) *story
}{
	{"galera-conflict", cycle.galeraConflict},
	{"too-deep", cycle.tooDeep},
	{"auto-inc", cycle.autoInc},
	{"delete-insert", cycle.deleteInsert},
	{"same-key", cycle.sameKey},
	{"foreign-key", cycle.foreignKey},
	{"lock-upgrade", cycle.upgrade},
	{"locking-scan", cycle.scan},
	{"locking-join", cycle.readsInAWrite},
	{"range-overlap", cycle.rangeOverlap},
	{"duplicate-key", cycle.duplicateKey},
	{"gap-insert", cycle.gapInsert},
	{"index-order", cycle.indexOrder},
	{"opposite-order", cycle.oppositeOrder},
}

// PatternOf names the deadlock's kind. Its code is "unknown" when none fits.
func PatternOf(d *model.Deadlock) Pattern {
	c := cycleOf(d)
	for _, p := range patterns {
		if s := p.apply(c); s != nil && !c.isUnplaced() {
			return Pattern{p.code, s.text, s.fix}
		}
	}
	return Pattern{"unknown", c.asItStands(), remedy.Retry.For()}
}

func (c cycle) asItStands() model.Reason {
	keyless := func(l model.Lock) model.Reason {
		return reason.LockIn.With(model.Args{Name: strings.TrimSpace(l.Mode + " lock"), Lock: l.InIndex()})
	}
	var sides []model.Reason
	for _, p := range c.waiting {
		side := reason.Wanted.With(model.Args{Connection: p.Name(), Parts: []model.Reason{keyless(*p.Wants)}})
		if len(p.Holds) > 0 && !p.Holds[0].Implied {
			side = reason.HeldAndWanted.With(model.Args{Connection: p.Name(), Parts: []model.Reason{keyless(p.Holds[0].Lock), keyless(*p.Wants)}})
		}
		sides = append(sides, side)
	}
	if sides == nil {
		return reason.NoPattern
	}
	return reason.NoPatternOf.Of(sides...)
}

func (c cycle) galeraConflict() *story {
	if !c.Conflict {
		return nil
	}
	return &story{reason.WroteOnTwoNodes.Of(c.on()), remedy.OneWriter.For()}
}

func (c cycle) tooDeep() *story {
	if !c.TooDeep {
		return nil
	}
	return &story{reason.ChainTooLong, remedy.ShorterChains.For()}
}

func (c cycle) autoInc() *story {
	if c.find(func(p model.Party) bool { return p.Wants.InnoDB().AutoInc() }) == nil {
		return nil
	}
	return &story{reason.CrossedAutoInc.Of(c.on()), remedy.Interleave.For()}
}

func (c cycle) deleteInsert() *story {
	p := c.find(func(p model.Party) bool { return widensOwnLock(p) && !p.WantsLive && p.Running().Inserts() })
	if p == nil {
		return nil
	}
	return &story{reason.DeletedAndInserted.With(model.Args{Table: p.Wants.Object}), remedy.UpdateInstead.On(p.Wants.Object)}
}

func (c cycle) sameKey() *story {
	if len(c.places) > 1 || c.find(func(p model.Party) bool { return widensOwnLock(p) && !p.WantsLive }) == nil {
		return nil
	}
	return &story{reason.ChangedDeletedKey.Of(c.on()), remedy.NoGapLocks.For()}
}

func (c cycle) foreignKey() *story {
	p := c.find(checksForeignKey)
	if p == nil {
		return nil
	}
	if p.Running().Verb == "DELETE" && p.Wants.Shared() { // its check is for children
		return &story{reason.MetAtChild.With(model.Args{Table: p.Wants.Object}), remedy.TableOrder.For(reason.ParentAndChild.With(model.Args{Table: p.Wants.Object}))}
	}
	return &story{reason.MetAtParent.With(model.Args{
		Table: p.Wants.Object, Parts: []model.Reason{checkOf(p)},
	}), remedy.ParentsFirst.On(p.Wants.Object)}
}

func checkOf(p *model.Party) model.Reason {
	if p.ForeignKey == "" {
		return reason.SomeForeignKey
	}
	return reason.TheForeignKey.With(model.Args{Name: p.ForeignKey})
}

func (c cycle) upgrade() *story {
	p := c.find(upgrades)
	if p == nil {
		return nil
	}
	table := p.Wants.Object
	failedInsert := func(step model.Step) bool { return step.Error == errDuplicate && step.Parsed().Targets("", table) }
	sharedRead := func(step model.Step) bool { return step.Parsed().Kind == sqltext.SharedRead }
	tookIt := func(step model.Step) bool { return sharedRead(step) && step.Took != nil }
	s := &story{reason.Upgraded.With(model.Args{Table: table}), remedy.LockFirst.On(table)}
	switch {
	case slices.ContainsFunc(c.Steps, failedInsert) && !slices.ContainsFunc(c.Steps, tookIt):
		s.text, s.fix = reason.UpgradedAfterFailedInsert.With(model.Args{Table: table}), remedy.ReadShared.For()
	case slices.ContainsFunc(c.Steps, sharedRead):
	case c.readsPlainly(table):
		s.text = reason.SharedByPlainRead.Of(s.text)
		s.fix = remedy.LowerLevel.For()
	case p.ForeignKey != "" && p.Changed > 0:
		s.text = reason.SharedByForeignKey.Of(s.text, checkOf(p))
		s.fix = remedy.ParentsFirst.On(table)
	case p.Running().Kind == sqltext.ExclusiveRead:
		s.text = reason.SharedByFailedInsert.Of(s.text)
		s.fix = remedy.ReadShared.For()
	default:
		s.text = reason.SharedBySomething.Of(s.text)
	}
	return s
}

func (c cycle) scan() *story {
	p := c.find(scans)
	if p == nil {
		return nil
	}
	way := access{model.Access{Obstacle: indexing.Hidden, Columns: p.Running().Tested(sqltext.Equality)}}
	text := reason.CrossedInScan.Of(c.on())
	switch {
	case p.Access != nil:
		way.Access = *p.Access
		text = reason.Continued.Of(text, way.because())
	case namesPrimaryKey(*p):
		way = access{}
	}
	return &story{text, way.advice()}
}

// readsInAWrite is a write that share-locks a table which it only reads.
func (c cycle) readsInAWrite() *story {
	p := c.find(func(p model.Party) bool {
		st := p.Running()
		return p.Wants.Shared() && st.Kind == sqltext.Write && st.Names("", p.Wants.Object) && !st.Targets("", p.Wants.Object)
	})
	if p == nil {
		return nil
	}
	s := &story{reason.CrossedInRead.With(model.Args{
		Table: p.Wants.Object, Verb: p.Running().Verb, Connection: p.Name(),
	}), remedy.ReadApart.On(p.Wants.Object)}
	if p.Running().Copies {
		s.fix = remedy.CopyFreely.For()
	}
	return s
}

// rangeOverlap is a read through an index that is not unique, which locks the entry after its range too.
func (c cycle) rangeOverlap() *story {
	readsRange := func(p model.Party) bool {
		return p.Wants.NextKey() && !p.Wants.IsClustered() && p.WantsLive && !p.Running().Inserts()
	}
	wroteEntry := func(p model.Party) bool {
		return slices.ContainsFunc(p.Holds, func(h model.Held) bool { return h.InnoDB().RecordOnly() && !h.Queued && p.Changed > 0 })
	}
	if len(c.indexes) != 1 || len(c.tables) != 1 || !c.every(readsRange) || c.find(wroteEntry) == nil {
		return nil
	}
	text := reason.RangesOverlapped.With(model.Args{Lock: *c.waiting[0].Wants})
	return &story{text, remedy.NoGapLocks.For()}
}

func (c cycle) duplicateKey() *story {
	inserter := c.find(func(p model.Party) bool { return p.Wants.InsertIntention() })
	if inserter == nil {
		return nil
	}
	index := inserter.Wants.InIndex()
	checks := func(p model.Party) bool {
		return checksUniqueKey(p.Running(), "", *p.Wants) && p.Wants.InIndex() == index
	}
	replaces := func(p model.Party) bool {
		return (p.Running().Upsert || p.Running().Verb == "REPLACE") && !p.Wants.IsClustered()
	}
	switch fix := remedy.TakeTurns.On(inserter.Wants.Object); {
	case c.ran(inserter.Wants.Object, func(st *sqltext.Statement) bool { return !st.Inserts() && st.Kind.LocksRows() }):
	case c.find(checks) != nil, c.every(replaces):
		return &story{reason.CollidedInCheck.With(model.Args{Lock: index}), fix}
	case c.holdsShared() && !c.readsPlainly(inserter.Wants.Object) && c.insertOneKey():
		return &story{reason.InsertedOneKey.With(model.Args{Lock: index}), fix}
	}
	return nil
}

func (c cycle) gapInsert() *story {
	inserts := func(p model.Party) bool { return p.Wants.InsertIntention() }
	p := c.find(inserts)
	if p == nil || len(c.waiting) < 2 {
		return nil
	}
	s := &story{reason.WroteIntoGaps.Of(c.on()), remedy.NoGapLocks.For()}
	switch {
	case c.every(insertsIfAbsent): // which READ COMMITTED would let both do
		s.text, s.fix = reason.LookedInsideInsert.Of(c.on()), insteadOfLooking(p)
	case !c.every(inserts):
		s.text = reason.CrossedAtGap.With(model.Args{Connection: p.Name(), Lock: *p.Wants, Other: p.Blocker})
	case c.holdsShared() && c.readsPlainly(p.Wants.Object):
		s.text = reason.GapByPlainRead.Of(s.text)
		s.fix = remedy.LowerLevel.For()
	case c.holdsShared() && !c.ran(p.Wants.Object, func(st *sqltext.Statement) bool { return st.Kind.LocksRows() }):
		s.text = reason.GapIsShared.Of(s.text)
	}
	return s
}

// insteadOfLooking is for an INSERT that first looks for its row. A key can stand in only for a look at fixed values.
func insteadOfLooking(p *model.Party) remedy.Advice {
	switch columns := p.Running().LooksUp; {
	case columns == nil:
		return remedy.TakeTurns.On(p.Wants.Object)
	case p.UniqueKey != "":
		return remedy.PlainInsert.On(p.UniqueKey, p.Wants.Object)
	default:
		return remedy.UniqueKey.On(p.Wants.Object, strings.Join(columns, ", "))
	}
}

func (c cycle) indexOrder() *story {
	if len(c.tables) != 1 || len(c.indexes) < 2 {
		return nil
	}
	return &story{reason.CrossedIndexes.With(model.Args{List: c.indexes, Parts: []model.Reason{c.on()}}), remedy.ByPrimaryKey.For(c.on())}
}

func (c cycle) oppositeOrder() *story {
	switch order := c.commonOrder(); {
	case len(order) > 1:
		text := reason.WentBack.With(model.Args{Name: order[0], Other: order[1]})
		return &story{text, remedy.TableOrder.For(reason.AllOfOneFirst.With(model.Args{Name: order[0], Other: order[1]}))}
	case len(c.tables) > 1:
		return &story{reason.CrossedTables.Of(c.on()), remedy.TableOrder.For(c.on())}
	case len(c.waiting) < 2, len(c.places) == 1 && c.find(holdsAnotherRow) == nil:
		return nil
	case c.every(func(p model.Party) bool { return p.Running().Inserts() }):
		return &story{reason.CrossedKeys.Of(c.on()), remedy.SortBatch.For(c.on(), model.Quote(c.indexes[0]))}
	}
	return &story{reason.CrossedRows.Of(c.on()), remedy.RowOrder.For(c.on(), orderOf(c.indexes[0]))}
}

// orderOf names the index through which rows are locked. Any other order would cross a statement that locks several.
func orderOf(index string) model.Reason {
	switch index {
	case "PRIMARY":
		return reason.PrimaryKey
	case "", "GEN_CLUST_INDEX":
		return reason.LockingIndex
	}
	return reason.TheIndex.With(model.Args{Name: index})
}

func addNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
