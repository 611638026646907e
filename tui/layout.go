package tui

import (
	"slices"
	"time"

	"locktop/internal/present"
	"locktop/internal/timeline"
)

// From this many rows the board has room for every pane, and for the details.
const tall = 32

func (b *board) blameLeads() bool {
	since := b.scene.Snapshot.TakenAt.Sub(b.chronicAt)
	return b.scene.Condition != timeline.Blocked && since >= 0 && since < blameWindow
}

// stack lists the panes that show, from the top.
func (b *board) stack() []int {
	if b.zoomed {
		return []int{b.focus}
	}
	first, rest := []int{treePane}, []int{transactionPane, metadataPane, counterPane, deadlockPane}
	switch {
	case b.blameLeads():
		first, rest = []int{blamePane}, slices.Insert(rest, 0, treePane)
	case b.height >= tall:
		rest = append(rest, blamePane)
	}
	if b.height >= tall {
		first = append(first, detailsPane)
	}
	return append(first, rest...)
}

// arrange gives each pane that shows its content and its place.
func (b *board) arrange(refill bool) {
	stack := b.stack()
	if !b.focusChosen || !slices.Contains(stack, b.focus) {
		b.focus = stack[0]
	}
	for _, at := range stack {
		if at != detailsPane && (refill || b.panes[at].height == 0) {
			b.fill(at)
		}
	}
	if slices.Contains(stack, detailsPane) {
		b.panes[detailsPane].Update(b.followCursor())
	}
	heights := b.share(stack)
	for at, p := range b.panes {
		p.Update(place{size{b.width, heights[at]}, at == b.focus, b.marked})
	}
}

// followCursor uses only the reading, so that moving the cursor asks nothing of the server.
func (b *board) followCursor() content {
	lines := b.panes[b.focus].details(b.width - gutter)
	lines = slices.DeleteFunc(lines, func(l present.Line) bool { return l == nil })
	if len(lines) == 0 {
		return content{title: "Details", empty: "Nothing is selected."}
	}
	return content{title: "Details", notes: fixed(lines...), least: b.height / 4}
}

// share divides the height among the panes, titles included. Each gets a line,
// then what it needs to be of use, and then what it wants, the first pane most.
func (b *board) share(stack []int) (heights [detailsPane + 1]int) {
	var wants [len(heights)]int
	spare := b.height
	grant := func(at, most int) {
		more := max(min(min(most, wants[at])-heights[at], spare), 0)
		heights[at], spare = heights[at]+more, spare-more
	}
	for _, at := range stack {
		p := b.panes[at]
		want := p.content.lines()
		if len(p.content.Items) > 0 && b.scene.current || at == detailsPane { // room to grow without moving the others
			want = max(want, p.content.least)
		}
		wants[at] = 1 + p.steady.fit(want, b.now, b.scene.current && b.filter == "")
		grant(at, 2)
	}
	const smallPane = 7
	first := stack[0]
	for _, at := range stack {
		if at != treePane || at == first {
			grant(at, 1+b.panes[at].content.least)
		}
	}
	grant(first, heights[first]+spare*3/4+min(spare, 2))
	for _, at := range stack {
		grant(at, smallPane)
	}
	for _, at := range stack {
		grant(at, b.height)
	}
	// What nobody wants makes the charts taller.
	if b.zoomed || b.panes[counterPane].content.notes == nil {
		heights[first] += spare
	} else {
		heights[counterPane] += spare
	}
	return heights
}

// sticky is a height that grows at once and shrinks only after a quiet spell, so
// that waits which come and go do not shake the screen.
type sticky struct {
	lines int
	until time.Time
}

func (s *sticky) fit(lines int, now time.Time, hold bool) int {
	if lines >= s.lines || now.After(s.until) || !hold {
		s.lines = lines
	}
	if lines > 0 {
		s.until = now.Add(15 * time.Second)
	}
	return s.lines
}
