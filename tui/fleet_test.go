package tui

import (
	"errors"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/redact"
	"locktop/internal/study"
	"locktop/model"
	"locktop/source"
)

func TestFleet(t *testing.T) {
	quiet, dead, blocked := drive(t, 80, 24, nil, sample.Reading(8, 0)), drive(t, 80, 24, nil), drive(t, 80, 24, nil, story()...)
	opened := 0
	count := func(open bool) { opened += map[bool]int{true: 1, false: -1}[open] }
	members := []Member{{"db3:3306", quiet.servers[0], count}, {"db2:3306", dead.servers[0], count}, {"db1:3306", blocked.servers[0], count}}
	d := blocked
	d.shown, d.servers = newFleet(t.Context(), members), []Options{quiet.servers[0], dead.servers[0], blocked.servers[0]}
	d.send(tea.WindowSizeMsg{Width: 80, Height: 24})
	d.send(news{server: 0})
	d.send(news{1, source.Status{Err: errors.New("connection refused")}})
	d.send(news{server: 2})
	golden(t, "fleet", d.keys(""))

	earlier, err := loadScene(t.Context(), blocked.servers[0], study.NewWatch(&blocked.memory, model.DefaultLimits()), blocked.memory.Marks()[:1], redact.Passwords)
	labtest.Check(t, err)
	d.send(analysed{2, earlier})
	d.shows("", "40 blocked")

	d.shows("enter", "40 blocked by 4711", "esc fleet")
	d.shows("K y e s enter", "Kill 4711 on db1:3306")
	if len(quiet.kills) > 0 || d.killedIDs() != "4711 "+string(model.KillConnection) || opened != 1 {
		t.Errorf("killed %q, with %d open", d.killedIDs(), opened)
	}
	d.shows("esc m esc", "3 servers", "MASKED")
	d.shows("j enter", "Connection refused")
	d.time = d.time.Add(9 * time.Second)
	labtest.Lacks(t, d.keys("esc"), "No lock waits")
	d.shows("", "it has not answered for 9s")
}
