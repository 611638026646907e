package audit

import (
	"slices"
	"strings"

	"locktop/internal/footprint"
	"locktop/internal/indexing"
	"locktop/internal/reason"
	"locktop/internal/sqltext"
	"locktop/model"
)

// shape is all that is the same for each run of one statement.
type shape struct {
	*sqltext.Statement
	claims []claim
	// scan is set where no index serves it.
	scan *model.Access
	// unknown says why some of its locks are not known.
	unknown model.Reason
}

// claim is one of the footprint's, with the places of its keys among the statement's literals.
type claim struct {
	footprint.Claim
	index index
	slots [][]sqltext.Slot
	// counted is set where the log's count of rows is this claim's own.
	counted bool
}

// index numbers one index of one table, and that table.
type index struct{ id, table int32 }

// shapes parses each statement once, whatever its values.
type shapes struct {
	options  Options
	template sqltext.Template
	known    map[footprint.Session]map[string]*shape
	bytes    int
	// sites are by a statement's comments.
	sites   map[string]string
	numbers map[string]int32
	// fromLog is a table that only the log defines.
	fromLog string
}

const maxShapeBytes, maxSites = 1 << 20, 10_000

func newShapes(options Options) shapes {
	return shapes{options: options, known: map[footprint.Session]map[string]*shape{}, sites: map[string]string{}, numbers: map[string]int32{}}
}

// forget is for when the tables have changed.
func (all *shapes) forget() {
	clear(all.known)
	all.bytes = 0
}

func (all *shapes) of(sql string, session footprint.Session) (sh *shape, literals []string, site string) {
	t := &all.template
	t.Read(sql)
	if sh = all.known[session][string(t.Text)]; sh == nil {
		if all.bytes += len(t.Text); all.bytes > maxShapeBytes {
			all.forget()
		}
		if all.known[session] == nil {
			all.known[session] = map[string]*shape{}
		}
		sh = all.parse(string(t.Text), session)
		all.known[session][sh.Text] = sh
	}
	return sh, slices.Clone(t.Literals), all.siteOf(t.Comments)
}

func (all *shapes) siteOf(comments []byte) string {
	site, known := all.sites[string(comments)]
	if !known {
		if len(all.sites) >= maxSites {
			clear(all.sites)
		}
		site = sqltext.Parse(string(comments)+"DO 0", false).Tags.Site()
		all.sites[string(comments)] = site
	}
	return site
}

var serversOwn = []string{"information_schema", "performance_schema", "mysql", "sys"}

func (all *shapes) parse(text string, session footprint.Session) *shape {
	session.Catalog, session.Dialect = all.options.Catalog, all.options.Dialect
	sh := &shape{Statement: sqltext.Parse(text, false)}
	f := footprint.Of(sh.Statement, session)
	switch {
	case !sh.Understood:
		sh.unknown = reason.NotUnderstood
		return sh
	case sh.Verb == "DELETE" && len(sh.Tables) == 1 && len(sh.Tests) == 0 && !sh.Filtered && !sh.Limited: // a test clears its tables so
		return sh
	case len(sh.Routines) > 0:
		sh.unknown = reason.RunsStoredCode
	}
	for _, c := range f.Claims() {
		schema, _, _ := strings.Cut(c.Table, ".")
		if sqltext.ContainsFold(serversOwn, schema) || c.Maybe && c.Shared && c.Via == nil {
			continue
		}
		switch table := all.options.Catalog.Find(c.Table); {
		case table == nil:
			sh.unknown = reason.TableNotInSchema.With(model.Args{Table: c.Table})
		case c.Index != "" && !table.Temporary:
			if sh.claims = append(sh.claims, all.claimOf(c, sh.Statement, session.Schema)); !table.Given {
				all.fromLog = c.Table
			}
		}
	}
	if len(sh.claims) > 0 {
		sh.scan = all.scanOf(sh)
	}
	return sh
}

func (all *shapes) number(name string) int32 {
	if name = strings.ToLower(name); all.numbers[name] == 0 {
		all.numbers[name] = int32(len(all.numbers) + 1)
	}
	return all.numbers[name]
}

// claimOf takes the default schemas of all connections for one, since parallel tests each have their own.
func (all *shapes) claimOf(c footprint.Claim, st *sqltext.Statement, schema string) claim {
	table := strings.TrimPrefix(c.Table, schema+".")
	made := claim{Claim: c, index: index{all.number(table + "\x00" + c.Index), all.number(table)}}
	made.counted = len(st.Tables) == 1 && c.Via == nil && !st.Inserts() && !st.Aggregates
	for _, key := range c.Keys {
		slots := make([]sqltext.Slot, len(key))
		for i, value := range key {
			slots[i] = sqltext.SlotOf(value)
		}
		made.slots = append(made.slots, slots)
	}
	made.Keys = nil
	return made
}

func (all *shapes) scanOf(sh *shape) *model.Access {
	if !indexing.CanExplain(sh.Statement) {
		return nil
	}
	at := slices.IndexFunc(sh.claims, func(c claim) bool { return c.Via == nil })
	if at < 0 {
		return nil
	}
	table := all.options.Catalog.Table(sh.claims[at].Table)
	table.Descends = all.options.Dialect.MySQL8
	if v := indexing.Explain(sh.Statement, table); v.Certain && sh.claims[at].Span != footprint.Range {
		return model.AccessOf(table.Name, v)
	}
	return nil
}
