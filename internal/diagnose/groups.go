package diagnose

import (
	"cmp"
	"slices"

	"locktop/internal/killing"
	"locktop/internal/sqltext"
	"locktop/model"
)

// Group is roots with the same user, program, locking statement and origin, as a leaking pool leaves them.
type Group struct {
	Roots []string
	// Blocked counts the distinct sessions that wait on any of them.
	Blocked       int
	User, Program string
	// Statement is the shape of the locking statement. It is empty where that is not known.
	Statement model.SQL
	// Idle is set when none of them is running anything.
	Idle bool
}

func (g *Graph) findGroups() {
	type likeness struct{ user, program, shape, place, object string }
	position := map[likeness]int{}
	for _, root := range g.Roots {
		s := g.Session(root.ID)
		nameless := s.User == "" && g.Snapshot.Server.Pasted
		if root.Cycle != nil || root.Inferred() || nameless || !killing.Protected(s).IsZero() {
			continue
		}
		hold := g.Locking(s.ID)
		st := sqltext.Parse(hold.Statement, hold.Cut)
		like := likeness{user: s.User, program: s.Program, shape: st.Shape, place: st.Tags.Site()}
		if like.shape == "" {
			like.object = g.Waiters(s.ID)[0].Lock.Object
		}
		at, known := position[like]
		if !known {
			at, position[like] = len(g.Groups), len(g.Groups)
			g.Groups = append(g.Groups, Group{User: s.User, Program: s.Program, Statement: model.SQL(like.shape), Idle: true})
		}
		group := &g.Groups[at]
		group.Roots, group.Idle = append(group.Roots, s.ID), group.Idle && s.Idle
	}
	g.Groups = slices.DeleteFunc(g.Groups, func(group Group) bool { return len(group.Roots) < 2 })
	for i := range g.Groups {
		g.Groups[i].Blocked = len(g.Below(true, g.Groups[i].Roots...))
	}
	slices.SortStableFunc(g.Groups, func(a, b Group) int { return cmp.Compare(b.Blocked, a.Blocked) })
}
