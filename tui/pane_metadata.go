package tui

import (
	"fmt"

	"locktop/internal/present"
	"locktop/model"
)

type metadataPane struct{}

func (metadataPane) fill(s *scene, v present.View, full bool) content {
	c := content{title: "Metadata locks", List: present.Metadata(s.Graph, v), least: 1}
	waiting := 0
	for i := range s.Snapshot.Waits {
		if present.AboveInnoDB(&s.Snapshot.Waits[i]) {
			waiting++
		}
	}
	if waiting > 0 {
		c.title += fmt.Sprintf(" (%d waiting)", waiting)
	}
	c = c.orEmpty(s, v, "Nobody waits.", model.SectionMetadata)
	if notices := present.Notices(s.Snapshot, v.Width, model.SectionMetadata); len(notices) > 0 && s.Snapshot.Blind(model.SectionMetadata) == nil {
		if waiting == 0 {
			c.title += " (nobody waits)"
		}
		c.notes = notices
		if !full {
			c.brief = []present.Line{append(notices[0].Fit(v.Width-len(" Fix: key 3")), present.Faint.Span(" Fix: key 3"))}
		}
	}
	return c
}
