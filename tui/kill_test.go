package tui

import (
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/model"
)

func (d *driver) killedIDs() string {
	var ids []string
	for _, k := range d.kills {
		ids = append(ids, k.Target.Session.ID+" "+string(k.Mode))
	}
	return strings.Join(ids, ", ")
}

func TestOnlyTheTypedConfirmationKills(t *testing.T) {
	t.Chdir(t.TempDir())
	for keys, want := range map[string]string{
		"K y e s enter": "4711 connection", "K tab y e s enter": "4711 query", "j j K y e s enter": "4730 connection",
		"K enter": "", "K y enter": "", "K y e s esc": "", "K Y E S enter": "", "K y e s s enter": "", "K n esc": "",
		"[ K y e s enter": "", "space K y e s enter": "", "j K y e s enter": "",
		"j j space space K y e s space 2 enter": "4730 connection, 4790 connection",
		"j j space space K y e s enter":         "", "j j space space K y e s space 3 enter": "",
		"j j space esc K y e s enter": "4711 connection",
	} {
		d := drive(t, 80, 24, nil, story()...)
		if d.keys(keys); d.killedIDs() != want {
			t.Errorf("%s killed %q, not %q", keys, d.killedIDs(), want)
		}
	}
	d := drive(t, 80, 24, nil, story()...)
	d.keys("K")
	d.send(tea.PasteMsg{Content: "yes\n"})
	if d.keys("enter"); len(d.kills) > 0 {
		t.Error("a paste confirmed the kill")
	}
	d = drive(t, 80, 24, func(o *Options) { o.Killer = nil }, story()...)
	labtest.Lacks(t, d.keys("")+d.keys("K")+d.keys("enter K")+d.keys("esc ?"), "K kill", "Type yes", "kill dialog")
}

func TestKOpensOnTheFirstFix(t *testing.T) {
	s := chain(0)
	s.Sessions, s.Waits = append(s.Sessions[:1], s.Sessions[37:]...), s.Waits[36:]
	s.Waits[0].Blockers, s.Sessions[0].Trx.Changed = []string{"4711"}, 2_000_000
	d := drive(t, 80, 24, nil, s)
	d.shows("", "K cancels the ALTER of 4790: frees 3")
	d.shows("K", "Kill 4790 on db1:3306", "(*) query", "KILL QUERY 4790")
	d.shows("esc g", "Cancel the ALTER of 4790")
	d.shows("K", "Kill 4711")
}

func TestAGroupIsKilledOneByOne(t *testing.T) {
	d := drive(t, 80, 24, nil, leak(0))
	d.shows("K", "Kill 26 connections", "Frees 90.", "ACCOUNT LOCK")
	if d.shows("y e s space 2 6 enter", "26 gone.", "4711 gone"); len(d.kills) != 26 {
		t.Errorf("killed %s", d.killedIDs())
	}
}

func TestTheDialogFollowsARollback(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.outcome = model.RollingBack
	d.shows("K y e s enter", "4711 rolling back")
	undoing, over := chain(9), sample.Reading(10, 0)
	undoing.Sessions[0].Trx.RollingBack, undoing.Sessions[0].Trx.Changed = true, 4200
	undoing.TakenAt, over.TakenAt = time.Now().Add(time.Second), time.Now().Add(2*time.Second)
	d.read(undoing)
	d.shows("", "4711 rolling back", "4,200 rows left")
	d.read(over)
	d.shows("", "4711 gone")
}

func TestKillDialogFreezesItsTarget(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.keys("K y")
	other := sample.Reading(9, 2)
	other.Sessions[0].ID, other.Waits[0].Blockers, other.Waits[1].Blockers = "99", []string{"99"}, []string{"99"}
	d.read(other)
	if d.shows("e s enter", "Frees 40.", "4711 gone: the connection has ended."); d.killedIDs() != "4711 connection" {
		t.Errorf("killed %s", d.killedIDs())
	}
	d.keys("esc K y e s")
	restarted := sample.Reading(10, 2)
	restarted.Server.Run.Started += 60
	d.read(restarted)
	if d.shows("", "Kill cancelled", "timeouts -"); !strings.Contains(d.keys("enter"), "Details of") || len(d.kills) > 1 {
		t.Error("the dialog outlived a restart")
	}
}

func TestKNeverFallsOnAnotherRow(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.shows("j j", "> └─ 4730")
	d.read(sample.Reading(9, 2))
	d.shows("K", "The row that you chose has gone")
	d.shows("esc K", "Kill 4711")
}
