package tui

import (
	"slices"
	"strconv"

	"locktop/internal/present"
)

// From this width the last two panes stand side by side.
const sideBySide = 150

func (a *app) paired() bool { return a.width >= sideBySide && !a.zoomed }

func (a *app) paneWidth(at int) int {
	if a.paired() && at >= len(a.panes)-2 {
		return (a.width - 1) / 2
	}
	return a.width
}

// frame is the whole screen.
func (a *app) frame() []present.Line {
	if a.height <= 0 || a.width <= 0 {
		return nil
	}
	lines := a.header()
	height := a.height - len(lines) - 1
	var body []present.Line
	var footer present.Line
	if a.dialog != nil {
		body, footer = a.dialog.draw(a, height)
	} else {
		body, footer = a.body(height), a.footer()
	}
	if a.toast.Text != "" {
		footer = present.Line{a.toast}
	}
	return append(exactly(append(lines, body...), a.height-1), footer)
}

func (a *app) body(height int) []present.Line {
	if a.scene == nil {
		return []present.Line{present.Faint.Say(map[bool]string{true: "Reading the server…", false: "There is no reading yet."}[a.live()])}
	}
	top, bottom := a.answer(), a.noticeLine()
	height -= len(top) + len(bottom)
	draw := func(at, height int) []present.Line {
		return a.panes[at].draw(strconv.Itoa(at+1), a.paneWidth(at), height, at == a.focus)
	}
	if a.zoomed {
		return slices.Concat(top, draw(a.focus, height-1), bottom)
	}
	var middle []present.Line
	heights := a.share(height)
	for at, h := range heights {
		lines := draw(at, h)
		if a.paired() && at == len(heights)-1 {
			for i, right := range draw(at+1, h) {
				lines[i] = append(lines[i].Pad(a.paneWidth(at)), append(present.Plain.Say(" "), right.Fit(a.paneWidth(at))...)...)
			}
		}
		middle = append(middle, lines...)
	}
	return slices.Concat(top, exactly(middle, height), bottom)
}

// share divides the height among the rows of panes. Each gets a line, then what
// it needs to be of use, and the rest goes to the tree and the transactions.
func (a *app) share(height int) []int {
	var wants, least []int
	for at, p := range a.panes {
		want := p.content.lines()
		if len(p.content.Items) > 0 && a.live() && a.following { // room to grow without moving the others
			want = max(want, p.content.least)
		}
		want = p.height.fit(want, a.now, a.following && a.filter == "")
		if a.paired() && at == len(a.panes)-1 {
			wants[at-1] = max(wants[at-1], want)
			break
		}
		wants, least = append(wants, want), append(least, p.content.least)
	}
	heights, spare := make([]int, len(wants)), height-len(wants)
	grant := func(at, most int) {
		more := max(min(most-heights[at], wants[at]-heights[at], spare), 0)
		heights[at], spare = heights[at]+more, spare-more
	}
	for at := range heights {
		grant(at, 1)
	}
	for at := range heights {
		grant(at, least[at])
	}
	const tree, transactions, smallPane = 0, 1, 4
	grant(tree, heights[tree]+spare*3/4+min(spare, 2))
	grant(transactions, min(heights[transactions]+spare/2, 2*smallPane))
	for at := range heights {
		grant(at, smallPane)
	}
	grant(transactions, height)
	grant(tree, height)
	// What nobody wants goes where it keeps the small panes at the bottom.
	heights[transactions] += max(spare, 0)
	return heights
}
