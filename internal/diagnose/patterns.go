package diagnose

import (
	"fmt"
	"slices"
	"strings"

	"locktop/internal/indexing"
	"locktop/internal/remedy"
	"locktop/internal/sqltext"
	"locktop/internal/words"
	"locktop/model"
)

// PatternOf is a well-known way to deadlock.
type Pattern struct {
	Code string
	// Story follows the parties' names: "locked a and b in opposite order".
	Story string
	Fix   string
}

// story has no key or other value in it, so it needs no masking.
type story struct {
	text string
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
			return Pattern{p.code, s.text, s.fix.String()}
		}
	}
	return Pattern{"unknown", c.asItStands(), remedy.Retry.For().String()}
}

func (c cycle) asItStands() string {
	brief := func(l model.Lock) string {
		l.Key, l.Hex = "", ""
		return strings.TrimSpace(l.Mode+" lock") + " in " + l.Where()
	}
	var sides []string
	for _, p := range c.waiting {
		side := p.Name() + " wanted an " + brief(*p.Wants)
		if len(p.Holds) > 0 && !p.Holds[0].Implied {
			side = p.Name() + " held an " + brief(p.Holds[0].Lock) + ", and wanted an " + brief(*p.Wants)
		}
		sides = append(sides, side)
	}
	return strings.TrimSuffix("deadlocked in a way that fits no known pattern: "+strings.Join(sides, "; "), ": ")
}

func (c cycle) galeraConflict() *story {
	if !c.Conflict {
		return nil
	}
	return &story{"wrote the same row of " + c.on() + " on two nodes, and the other node's write won", remedy.OneWriter.For()}
}

func (c cycle) tooDeep() *story {
	if !c.TooDeep {
		return nil
	}
	return &story{"joined a wait chain too long for InnoDB to search", remedy.ShorterChains.For()}
}

func (c cycle) autoInc() *story {
	if c.find(func(p model.Party) bool { return p.Wants.InnoDB().AutoInc() }) == nil {
		return nil
	}
	return &story{"crossed an AUTO-INC lock with row locks on " + c.on(), remedy.Interleave.For()}
}

func (c cycle) deleteInsert() *story {
	p := c.find(func(p model.Party) bool { return widensOwnLock(p) && !p.WantsLive && p.Running().Inserts() })
	if p == nil {
		return nil
	}
	return &story{"met at a row of " + p.Wants.Object + " that one of them deleted and then inserted again", remedy.UpdateInstead.For(p.Wants.Object)}
}

func (c cycle) sameKey() *story {
	if len(c.places) > 1 || c.find(func(p model.Party) bool { return widensOwnLock(p) && !p.WantsLive }) == nil {
		return nil
	}
	return &story{"changed one key of " + c.on() + " whose entry had just been deleted, so each needed its gap too", remedy.NoGapLocks.For()}
}

func (c cycle) foreignKey() *story {
	p := c.find(checksForeignKey)
	if p == nil {
		return nil
	}
	if p.Running().Verb == "DELETE" && p.Wants.Shared() { // its check is for children
		return &story{"met at a row of " + p.Wants.Object + " that a foreign key's check locks", remedy.TableOrder.For("the parent and " + p.Wants.Object)}
	}
	return &story{"met at a parent row of " + p.Wants.Object + " that " + checkOf(p) + " locks", remedy.ParentsFirst.For(p.Wants.Object)}
}

func checkOf(p *model.Party) string {
	if p.ForeignKey == "" {
		return "a foreign key's check"
	}
	return "the check of the foreign key " + p.ForeignKey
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
	s := &story{"turned a shared lock on " + table + " into an exclusive one", remedy.LockFirst.For(table)}
	switch {
	case slices.ContainsFunc(c.Steps, failedInsert) && !slices.ContainsFunc(c.Steps, tookIt):
		s.text, s.fix = "wanted a key of "+table+" exclusively, on which a failed INSERT had left a shared lock", remedy.ReadShared.For()
	case slices.ContainsFunc(c.Steps, sharedRead):
	case c.readsPlainly(table):
		s.text += "; a plain SELECT took the shared one, as it does at SERIALIZABLE"
		s.fix = remedy.LowerLevel.For()
	case p.ForeignKey != "" && p.Changed > 0:
		s.text += "; it had written before, so " + checkOf(p) + " probably left the shared one"
		s.fix = remedy.ParentsFirst.For(table)
	case p.Running().Kind == sqltext.ExclusiveRead:
		s.text += "; a failed INSERT of that key probably left the shared one"
		s.fix = remedy.ReadShared.For()
	default:
		s.text += "; a shared read, a foreign key's check or a failed INSERT leaves such a lock"
	}
	return s
}

func (c cycle) scan() *story {
	p := c.find(scans)
	if p == nil {
		return nil
	}
	way := access{model.Access{Obstacle: indexing.Hidden, Columns: p.Running().Tested(sqltext.Equality)}}
	text := "crossed in " + c.on() + ", where a scan locked rows that its statement did not want"
	switch {
	case p.Access != nil:
		way.Access = *p.Access
		text += way.because()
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
	s := &story{fmt.Sprintf("crossed in %s, whose rows the %s of %s locks only because it reads them", p.Wants.Object, p.Running().Verb, p.Name()), remedy.ReadApart.For(p.Wants.Object)}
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
	text := "each locked a range of " + c.waiting[0].Wants.Where() + ", and one's range ran into the other's new row"
	return &story{text, remedy.NoGapLocks.For()}
}

func (c cycle) duplicateKey() *story {
	inserter := c.find(func(p model.Party) bool { return p.Wants.InsertIntention() })
	if inserter == nil {
		return nil
	}
	index := inserter.Wants.Where()
	checks := func(p model.Party) bool {
		return checksUniqueKey(p.Running(), "", *p.Wants) && p.Wants.Where() == index
	}
	replaces := func(p model.Party) bool {
		return (p.Running().Upsert || p.Running().Verb == "REPLACE") && !p.Wants.IsClustered()
	}
	switch fix := remedy.TakeTurns.For(inserter.Wants.Object); {
	case c.ran(inserter.Wants.Object, func(st *sqltext.Statement) bool { return !st.Inserts() && st.Kind.LocksRows() }):
	case c.find(checks) != nil, c.every(replaces):
		return &story{"collided in " + index + ", where the check for a duplicate locks the gap that another insert needs", fix}
	case c.holdsShared() && !c.readsPlainly(inserter.Wants.Object) && c.insertOneKey():
		return &story{"each waited to insert one key of " + index + ", which left each a shared lock on its gap", fix}
	}
	return nil
}

func (c cycle) gapInsert() *story {
	inserts := func(p model.Party) bool { return p.Wants.InsertIntention() }
	p := c.find(inserts)
	if p == nil || len(c.waiting) < 2 {
		return nil
	}
	s := &story{"each locked a gap of " + c.on() + " and then wrote into one that the other had locked", remedy.NoGapLocks.For()}
	switch {
	case c.every(insertsIfAbsent): // which READ COMMITTED would let both do
		s.text, s.fix = "each looked for a row of "+c.on()+" inside its INSERT, which locked the gap, and then wrote into it", insteadOfLooking(p)
	case !c.every(inserts):
		s.text = fmt.Sprintf("crossed where %s had to write into a gap of %s that %s had locked, or had asked for first", p.Name(), p.Wants.Where(), p.Blocker)
	case c.holdsShared() && c.readsPlainly(p.Wants.Object):
		s.text += "; a plain SELECT locked it, as it does at SERIALIZABLE"
		s.fix = remedy.LowerLevel.For()
	case c.holdsShared() && !c.ran(p.Wants.Object, func(st *sqltext.Statement) bool { return st.Kind.LocksRows() }):
		s.text += "; the lock is shared, as that of a plain SELECT at SERIALIZABLE is"
	}
	return s
}

// insteadOfLooking is for an INSERT that first looks for its row. A key can stand in only for a look at fixed values.
func insteadOfLooking(p *model.Party) remedy.Advice {
	switch columns := p.Running().LooksUp; {
	case columns == nil:
		return remedy.TakeTurns.For(p.Wants.Object)
	case p.UniqueKey != "":
		return remedy.PlainInsert.For(p.UniqueKey, p.Wants.Object)
	default:
		return remedy.UniqueKey.For(p.Wants.Object, strings.Join(columns, ", "))
	}
}

func (c cycle) indexOrder() *story {
	if len(c.tables) != 1 || len(c.indexes) < 2 {
		return nil
	}
	return &story{"reached rows of " + c.on() + " through " + words.List(c.indexes) + " in opposite order", remedy.ByPrimaryKey.For(c.on())}
}

func (c cycle) oppositeOrder() *story {
	switch order := c.commonOrder(); {
	case len(order) > 1:
		text := "both began with " + order[0] + ", and one went back to it for another row once it had " + order[1]
		return &story{text, remedy.TableOrder.For("all the rows of " + order[0] + ", and only then those of " + order[1] + ",")}
	case len(c.tables) > 1:
		return &story{"locked " + c.on() + " in opposite order", remedy.TableOrder.For(c.on())}
	case len(c.waiting) < 2, len(c.places) == 1 && c.find(holdsAnotherRow) == nil:
		return nil
	case c.every(func(p model.Party) bool { return p.Running().Inserts() }):
		return &story{"wrote the same keys of " + c.on() + " in opposite order", remedy.SortBatch.For(c.on(), c.indexes[0])}
	}
	return &story{"locked rows of " + c.on() + " in opposite order", remedy.RowOrder.For(c.on(), orderOf(c.indexes[0]))}
}

// orderOf names the index through which rows are locked. Any other order would cross a statement that locks several.
func orderOf(index string) string {
	switch index {
	case "PRIMARY":
		return "the primary key"
	case "", "GEN_CLUST_INDEX":
		return "the index through which they are locked"
	}
	return "the index " + index
}

// ShapeOf is equal for deadlocks of the same statements on the same indexes.
func ShapeOf(d *model.Deadlock) string {
	var sides []string
	for _, p := range d.Parties {
		side := p.Running().Shape
		if p.Wants != nil {
			side += " on " + p.Wants.Object + " " + p.Wants.Index
		}
		sides = addNew(sides, side)
	}
	slices.Sort(sides)
	return PatternOf(d).Code + ": " + strings.Join(sides, " | ")
}

func addNew(list []string, item string) []string {
	if slices.Contains(list, item) {
		return list
	}
	return append(list, item)
}
