package mysql

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"locktop/internal/link"
	"locktop/internal/sqltext"
	"locktop/model"
)

func takesReadLock(sql string) bool {
	return sqltext.Verb(sql) == "FLUSH" && (sqltext.Has(sql, "READ", "LOCK") || sqltext.Has(sql, "FOR", "EXPORT"))
}

// modeOf is the strongest metadata lock that a statement takes on its tables.
func modeOf(sql string) string {
	switch verb := sqltext.Verb(sql); {
	case sqltext.IsDDL(sql):
		return exclusive
	case verb == "LOCK" && sqltext.Has(sql, "WRITE"):
		return noReadWrite
	case verb == "LOCK":
		return readOnly
	case verb == "FLUSH":
		return noWrite
	case sqltext.IsWrite(sql), sqltext.Has(sql, "FOR", "UPDATE"):
		return sharedWrite
	}
	return sharedRead
}

// guessRequests works out what each waiter asks for, from its state and its statement.
func (r *reading) guessRequests(waiters []*session, known claimTable) []claim {
	contended := map[string]bool{}
	for key := range known {
		contended[key.name] = contended[key.name] || key.mode != sharedRead && key.mode != sharedWrite
	}
	for _, s := range waiters {
		if tables := sqltext.Tables(s.Statement, s.DB); len(tables) > 0 && modeOf(s.Statement) != sharedRead && modeOf(s.Statement) != sharedWrite {
			contended[tables[0]] = true
		}
	}
	requests := make([]claim, len(waiters))
	for i, s := range waiters {
		c := claim{owner: s, mode: intentionExclusive, evidence: "both wait for the same lock, by their statements, and its request goes first"}
		switch kindOfState(s.State) {
		case model.KindNamed:
			c.space, c.mode = spaceNamed, exclusive
			c.name, _ = sqltext.LockName(s.Statement)
		case model.KindMetadata:
			c.space, c.mode = spaceTable, modeOf(s.Statement)
			if tables := sqltext.Tables(s.Statement, s.DB); len(tables) > 0 {
				c.name = tables[max(0, slices.IndexFunc(tables, func(t string) bool { return contended[t] }))]
			}
			c = withinSchema(c)
		default:
			c.space = r.spaceOfState(s.State)
			if verb := sqltext.Verb(s.Statement); verb == "FLUSH" || verb == "BACKUP" || sqltext.Has(s.Statement, "LOCK", "INSTANCE") {
				c.mode, c.backupStage = shared, verb == "BACKUP"
			}
		}
		requests[i] = c
	}
	return requests
}

// withinSchema corrects a request that is for a schema, or comes from a statement on a whole one.
func withinSchema(c claim) claim {
	s := c.owner
	switch schema := sqltext.Schema(s.Statement); {
	case s.State != "Waiting for schema metadata lock" && schema != "":
		c.name = schema + everyTable
	case s.State != "Waiting for schema metadata lock":
	case schema != "":
		c.space, c.name = spaceSchema, schema
	default:
		schema, _, _ = strings.Cut(c.name, ".")
		c.space, c.name, c.mode = spaceSchema, cmp.Or(schema, s.DB), intentionExclusive
	}
	return c
}

func (r *reading) spaceOfState(state string) string {
	switch kind := kindOfState(state); {
	case kind == model.KindCommit:
		return spaceCommit
	case kind == model.KindBackup && r.conn.Flavor != model.MariaDB:
		return spaceBackup
	}
	return spaceGlobal
}

// holderGuesses infers the holders of metadata locks, once for each object and mode.
type holderGuesses struct {
	*reading
	made map[claimKey][]claim
}

// against must be asked for the longest waiter of a lock first.
func (g *holderGuesses) against(ctx context.Context, request claim) []claim {
	key := claimKey{object: request.object, mode: request.mode}
	if g.made == nil {
		g.made = map[claimKey][]claim{}
	}
	if _, made := g.made[key]; !made {
		switch request.space {
		case spaceNamed:
			g.made[key] = g.askNamedLock(ctx, request)
		case spaceGlobal, spaceCommit, spaceBackup:
			g.made[key] = g.guessInstanceHolders(ctx, request)
		case spaceSchema:
			g.made[key] = g.guessSchemaHolders(request)
		default:
			g.made[key] = g.guessTableHolders(ctx, request)
		}
	}
	return slices.DeleteFunc(slices.Clone(g.made[key]), func(c claim) bool { return c.owner == request.owner })
}

func (r *reading) askNamedLock(ctx context.Context, request claim) []claim {
	var holders []claim
	if request.name != "" {
		// A failure leaves the holder unknown, which the tree shows.
		_ = r.conn.Each(ctx, "SELECT IS_USED_LOCK(?) AS holder", func(row link.Row) {
			if s := r.sessions[row.Text("holder")]; s != nil {
				holders = []claim{{owner: s, mode: exclusive, granted: true}}
			}
		}, request.name)
	}
	return holders
}

// lockStatement is the running or earlier statement by which the session holds
// an explicit lock, with its default schema.
func (s *session) lockStatement() (sql, schema string) {
	if takesReadLock(s.Statement) {
		return s.Statement, s.DB
	}
	if e := s.past.explicitLock(); e != nil {
		return e.SQL, e.schema
	}
	return "", ""
}

func (r *reading) guessInstanceHolders(ctx context.Context, request claim) []claim {
	r.readLockers(ctx)
	var holders []claim
	for _, s := range r.where(func(s *session) bool { return s.State != request.owner.State }) {
		sql, _ := s.lockStatement()
		c := claim{owner: s, granted: true, mode: shared, backupStage: sqltext.Verb(sql) == "BACKUP"}
		switch instance := sqltext.Has(sql, "LOCK", "INSTANCE"); {
		case request.mode == shared:
			writing := s.running() && (sqltext.IsWrite(s.Statement) || sqltext.IsDDL(s.Statement)) && s.Seconds >= request.owner.Seconds
			if !writing && modeOf(sql) != noReadWrite {
				continue
			}
			c.mode, c.evidence = intentionExclusive, "it has been writing, or holding a table for writing, since before the wait began"
		case instance && request.space == spaceBackup, c.backupStage,
			request.space != spaceBackup && takesReadLock(sql) && (sqltext.Has(sql, "TABLES", "WITH") || sqltext.Has(sql, "TABLE", "WITH")):
			c.evidence = "it ran " + strings.Join(strings.Fields(sqltext.Mask(sql)), " ") + ", and has not been seen to unlock"
		default:
			continue
		}
		holders = append(holders, c)
	}
	return holders
}

func (r *reading) guessSchemaHolders(request claim) []claim {
	var holders []claim
	for _, s := range r.where(func(s *session) bool { return s.State != request.owner.State && sqltext.IsDDL(s.Statement) }) {
		schema := sqltext.Schema(s.Statement)
		if schema != "" && (schema == request.name || request.name == "") || request.mode == exclusive && namesTable(s.Statement, s.DB, request.name+everyTable) {
			holders = append(holders, claim{owner: s, granted: true, evidence: "it is running DDL in that schema"})
		}
	}
	return holders
}

func (r *reading) guessTableHolders(ctx context.Context, request claim) []claim {
	r.readLockers(ctx)
	inWay := func(mode string) bool { return slices.Contains(waitsForGranted[request.mode], mode) }
	// One that itself waits for this table does not hold it.
	queued := func(s *session) bool {
		return kindOfState(s.State) == model.KindMetadata && namesTable(s.Statement, s.DB, request.name)
	}
	var holders []claim
	for _, s := range r.where(func(s *session) bool { return !queued(s) }) {
		if sql, schema := s.lockStatement(); inWay(modeOf(sql)) && namesTable(sql, schema, request.name) {
			holders = append(holders, claim{owner: s, granted: true, mode: modeOf(sql), evidence: "it locked " + request.name + ", and has not been seen to unlock it"})
		} else if sqltext.IsDDL(s.Statement) && namesTable(s.Statement, s.DB, request.name) {
			holders = append(holders, claim{owner: s, granted: true, evidence: "it is running DDL on " + request.name})
		}
	}
	if len(holders) > 0 || !inWay(sharedWrite) {
		return holders
	}
	users, evidence := r.narrow(ctx, request.name, r.where(func(s *session) bool {
		active := s.Trx != nil || s.running() && s.Role == model.Client && namesTable(s.Statement, s.DB, request.name)
		return active && !queued(s) && s.age()+1 >= request.owner.Seconds
	}), "has had a transaction or statement open since before the wait began")
	for _, s := range users {
		holders = append(holders, claim{owner: s, granted: true, evidence: evidence})
	}
	return holders
}
