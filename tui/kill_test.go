package tui

import (
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"

	"locktop/internal/diagnose"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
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
	d := drive(t, 80, 24, nil, leak())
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
	other.Sessions = append(other.Sessions, other.Sessions[0])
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

func TestGuessesAreKilledOneAtATime(t *testing.T) {
	for keys, want := range map[string]string{
		"K y e s enter": "33 connection", "g K y e s enter": "33 connection", "enter K y e s enter": "33 connection", "g l j j j K y e s enter": "32 connection",
		"K y e s space 1 3 enter": "", "g space K y e s space 1 3 enter": "", "g l j space j space K y e s space 2 enter": "",
	} {
		d := drive(t, 80, 24, nil, guesses(0))
		if d.keys(keys); d.killedIDs() != want {
			t.Errorf("%s killed %q, not %q", keys, d.killedIDs(), want)
		}
	}
	d := drive(t, 80, 24, nil, guesses(0))
	golden(t, "candidates", d.keys(""))
	labtest.Lacks(t, d.keys(""), "transaction")
	d.shows("K", "Kill 33 on", "33 may be innocent", "one of 13", "metadata_lock_info")
}

func TestNothingIsConfirmedUnseen(t *testing.T) {
	for _, reading := range []*model.Snapshot{chain(0), guesses(0), leak()} {
		for width := 20; width <= 80; width += 10 {
			for height := 3; height <= 24; height++ {
				d, answer := drive(t, width, height, nil, reading), "y e s"
				if len(reading.Waits) == 90 {
					answer += " space 2 6"
				}
				screen := strings.Join(strings.Fields(d.keys("K "+answer)), " ")
				if d.keys("enter"); len(d.kills) > 0 {
					labtest.Contains(t, screen, "─ Kill ", "(*) connection Frees", "KILL CONNECTION "+d.kills[0].Target.Session.ID, "and enter to kill", ": yes")
				} else if width == 80 && height >= 20 {
					t.Errorf("nothing can be killed at %dx%d:\n%s", width, height, screen)
				}
			}
		}
	}
}

func TestTheDialogSaysThatItsTargetHasGone(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.keys("K y")
	d.read(sample.Reading(9, 0))
	d.shows("", "4711 is gone")
	labtest.Lacks(t, d.keys(""), "Type yes")
	if d.keys("e s enter"); len(d.kills) > 0 {
		t.Error("it still killed")
	}
}

func TestAfterAFixTheScreenSaysWhetherItHeld(t *testing.T) {
	before := sample.Reading(0, 20)
	moving := sample.Reading(3, 15)
	behindAnother := func(second int) *model.Snapshot {
		s := sample.Reading(second, 19)
		s.Sessions[0].ID = "4712"
		for i := range s.Waits {
			s.Waits[i].Blockers = []string{"4712"}
		}
		return s
	}
	moving.Queues = []model.Queue{{Handovers: 5, Served: 5, Seconds: 1}}
	for i := range moving.Waits {
		moving.Waits[i].Queue = 1
	}
	for want, after := range map[string][]*model.Snapshot{
		"has held for 2s": {sample.Reading(3, 0)}, "has held so far": {moving},
		"was sent; it is too soon": {sample.Reading(2, 20)}, "did not hold: 19 waiting": {behindAnother(3), behindAnother(5)},
	} {
		d := drive(t, 80, 24, nil, before)
		target := diagnose.Analyze(before, model.DefaultLimits()).Target("4711")
		d.memory.Add(recording.Entry{Kill: &model.Kill{Certainty: model.Sure, At: moving.TakenAt.Add(-2 * time.Second), Target: target, Outcome: model.Gone}})
		for _, s := range after {
			d.read(s)
		}
		d.shows("", "The kill of 4711 "+want)
		if after[0] == moving {
			d.shows("", "A backlog of 15 is draining", "gone in about 3s")
			d.shows("K", "No kill is advised")
		}
	}
}

func TestTheWaitTimeCountsWaitsThatHaveNotEnded(t *testing.T) {
	drive(t, 80, 24, nil, sample.Reading(1, 14), sample.Reading(2, 14)).shows("4", "wait time   14s/s")
}
