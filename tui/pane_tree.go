package tui

import (
	"fmt"

	"locktop/internal/present"
	"locktop/model"
)

type treePane struct{}

func (treePane) fill(s *scene, v present.View, _ bool) content {
	c := content{title: "Wait tree", List: present.Tree(s.Graph, v), orders: present.TreeOrders, least: 6}
	if len(s.Roots) > 1 {
		c.title += fmt.Sprintf(" (%d waiting, %d roots)", len(s.Snapshot.Waits), len(s.Roots))
	}
	none := "Nobody waits for a lock."
	if s.Snapshot.Incomplete {
		none = "The waiters could not be listed."
	}
	return c.orEmpty(s, v, none, model.SectionWaits, model.SectionMetadata)
}
