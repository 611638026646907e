package tui

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"
	"time"

	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/model"
	"locktop/source"
)

var views = map[string]string{
	"main": "", "tree": "1 j l", "transactions": "2 s", "metadata": "3", "counters": "4", "deadlocks": "5", "details": "enter",
	"plan": "j e", "kill": "j j j K tab y e", "help": "?", "filter": "/ a l t e r", "past": "[", "masked": "m",
}

func TestGoldenScreens(t *testing.T) {
	for name, keys := range views {
		golden(t, name, drive(t, 80, 24, nil, story()...).keys(keys))
	}
	golden(t, "wide", drive(t, 160, 45, nil, story()...).keys(""))
	golden(t, "wide-chronic", drive(t, 160, 45, nil, chronic()...).keys(""))
	golden(t, "chronic", drive(t, 80, 24, nil, chronic()...).keys(""))
	golden(t, "blame", drive(t, 80, 24, nil, chronic()...).keys("6"))
	golden(t, "blame-sample", drive(t, 80, 24, nil, chronic()...).keys("enter"))
	golden(t, "group", drive(t, 80, 24, nil, leak()).keys(""))
	golden(t, "group-kill", drive(t, 80, 24, nil, leak()).keys("K y e s space 2"))
	golden(t, "quiet", drive(t, 80, 24, nil, sample.Reading(0, 0)).keys(""))

	blind := sample.Reading(0, 0)
	for _, section := range []model.Section{model.SectionWaits, model.SectionTransactions, model.SectionMetadata, model.SectionDeadlocks} {
		blind.Notices = append(blind.Notices, model.Notice{Section: section, Problem: model.Quote("this account may not read locks"), Fix: model.Quote("GRANT PROCESS ON *.* TO 'a'@'%';"), Blind: true})
		blind.Coverage = model.Absent
	}
	golden(t, "blind", drive(t, 80, 24, nil, blind).keys(""))

	guessed := sample.Reading(0, 130)
	guessed.Coverage, guessed.Notices = model.Partial, []model.Notice{
		{Section: model.SectionWaits, Problem: model.Quote("the counts are lower bounds")},
		{Section: model.SectionMetadata, Problem: model.Quote("the instrument is off"), Fix: model.Quote("UPDATE setup_instruments")},
	}
	for i := range guessed.Waits {
		guessed.Waits[i].Blockers, guessed.Waits[i].Certainty = []string{"4711", "12"}, model.Guess(model.Quote("it is old"))
	}
	d := drive(t, 80, 24, nil, guessed)
	d.ascii = true
	golden(t, "inferred-ascii", d.keys(""))
	d.shows("g K", "4711 may be innocent. It is a guess, one of 2: it is old", "Frees up to 130, if it is the holder.")
}

func TestAnySizeFitsAndNeverPanics(t *testing.T) {
	for _, keys := range views {
		d := drive(t, 80, 24, nil, story()...)
		d.keys(keys)
		for _, width := range []int{0, 1, 2, 7, 20, 79, 150} {
			for _, height := range []int{0, 1, 2, 3, 6, 11, 60} {
				d.send(tea.WindowSizeMsg{Width: width, Height: height})
				lines := strings.Split(d.View().Content, "\n")
				for _, line := range lines {
					if ansi.StringWidth(line) > width || len(lines) > max(height, 1) {
						t.Fatalf("%q at %dx%d: %d lines, one %d wide", keys, width, height, len(lines), ansi.StringWidth(line))
					}
				}
			}
		}
	}
	drive(t, 80, 24, nil).shows("enter e K 5 enter r y w [ ] } space n m s / a enter ! esc", "Reading the server")
}

func TestServerTextNeverActsOnTheTerminal(t *testing.T) {
	const hostile = "\x1b]52;c;x\a\x1b[41m\r\x9b\xff\t"
	s := chain(0)
	s.Server.Version, s.Notices = hostile, []model.Notice{{Section: model.SectionServer, Problem: model.Quote(hostile), Fix: model.Quote(hostile)}}
	s.Deadlocks[0].Raw, s.Deadlocks[0].Parties[0].Statement = hostile, hostile
	for i := range s.Sessions {
		s.Sessions[i].User, s.Sessions[i].Statement = hostile, hostile
	}
	for i := range s.Waits {
		s.Waits[i].Lock.Object, s.Waits[i].Lock.Key = hostile, hostile
	}
	for _, keys := range []string{"", "2", "3", "5", "enter", "e", "K", "r", "!", "y"} {
		d := drive(t, 160, 45, nil, s)
		d.keys(keys)
		labtest.Lacks(t, d.View().Content+d.clipboard, "\x1b]", "\x1b[41m", "\a", "\r", "\x9b\xff", "\t")
	}
}

func TestKeysAnswerWhileTheServerDoesNot(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.slow = true
	d.shows("e", "Asking for the plan")
	d.shows("K", "Type yes")
	d.shows("y e s enter", "then killing")
	d.shows("esc enter", "Details of 4711", "idle-transaction")
}

func TestCursorFollowsItsConnection(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.shows("j j", "> └─ 4730")
	d.read(sample.Reading(9, 1), chain(10))
	d.shows("", "> └─ 4730")
	d.shows("h", "> └─ 4730+")
	d.shows("l k l j j", "> │  ├─ 5001")
}

func TestRewindWhilePollingGoesOn(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.shows("[", "PAST", "20 blocked")
	d.read(sample.Reading(9, 2))
	d.shows("", "PAST, ", "20 blocked", "remembers none")
	d.shows("K", "Nothing can be killed from the past")
	d.shows("{", "There is no other incident")
	d.shows("}", "40 blocked")
	d.shows("[ [ [", "3 blocked")
	d.shows("] ] ]", "40 blocked")
	labtest.Lacks(t, d.keys("n"), "PAST", "40 blocked")
	if d.shows("+ +", "every 5s"); d.interval != 5*time.Second {
		t.Errorf("the interval is %v", d.interval)
	}
}

func TestReplay(t *testing.T) {
	d := drive(t, 80, 24, func(o *Options) { o.Poller, o.Killer, o.Label = nil, nil, "RECORDING" }, append(story(), sample.Reading(9, 0))...)
	d.shows("", "RECORDING paused", "40 blocked", "2026-01-05 14:02:19")
	d.shows("[ [ [ + + + + + +", "3 blocked", "×300")
	d.time = d.time.Add(time.Hour)
	d.shows("space", "RECORDING at its end")
	d.read(sample.Reading(10, 7))
	d.time = d.time.Add(3 * time.Second)
	d.shows("j", "7 blocked", "FOLLOWING a recording, 3s behind")
}

func TestJumpsGoToTheIncidentsOfAReport(t *testing.T) {
	hung, later := sample.Hold{ID: "11", Table: "stock"}, sample.Hold{ID: "12", Table: "orders", Since: 40}
	n := new(sample.Night).Quiet(5).Stall(hung, 2, 5).TimeOut().Idle(hung, 20).Stall(hung, 4, 5).Quiet(15).Stall(later, 3, 5).Quiet(15).Deadlocks(4).Quiet(5)
	d := drive(t, 80, 24, func(o *Options) { o.Poller, o.Killer = nil, nil }, n.Readings...)
	d.shows("{", "4 blocked by 11", "no other incident")
	d.shows("}", "3 blocked by 12")
	d.shows("} }", "opposite order", "no other incident")
}

func TestNotes(t *testing.T) {
	var d *driver
	d = drive(t, 80, 24, func(o *Options) {
		o.Note = func(note model.Note) error {
			note.At, note.By = d.time, "dba@bastion"
			d.memory.Add(recording.Entry{Note: &note})
			return nil
		}
	}, story()...)
	d.shows("N q K s e c r e t", "Note: qKsecret")
	d.shows("enter", "in the logbook")
	d.shows("j", "14:02:19  dba@bastion: qKsecret")
	d.shows("N x esc L", "Logbook", "dba@bastion: qKsecret")
	labtest.Lacks(t, d.keys("m")+d.keys("L"), "secret", ": x")
}

func TestAnOldReadingSaysSo(t *testing.T) {
	d := drive(t, 80, 24, nil, sample.Reading(0, 0))
	d.time = d.time.Add(5 * time.Second)
	d.shows("j", "STALE, 5s old: the server has not answered", "No lock waits when last read")
	d.send(source.Status{Err: errors.New("connection refused")})
	d.shows("", "STALE, 5s old, reconnecting: connection refused")
	d.read(sample.Reading(6, 0))
	d.send(source.Status{Next: 3 * time.Second, Warning: "the size cap is reached"})
	d.shows("", "slowed to 3s", "The size cap is reached")
	labtest.Lacks(t, d.keys(""), "STALE")
}

func TestMaskCoversEverySurface(t *testing.T) {
	t.Chdir(t.TempDir())
	all := func(d *driver) string {
		var text string
		for _, keys := range []string{"y", "enter y", "esc e", "esc K", "esc 2", "5 y", "enter", "r y", "esc w"} {
			text += d.keys(keys)
		}
		reports, _ := filepath.Glob("*.md")
		report, err := os.ReadFile(reports[0])
		labtest.Check(t, errors.Join(err, os.Remove(reports[0])))
		return text + d.clipboard + string(report)
	}
	labtest.Contains(t, all(drive(t, 200, 45, nil, story()...)), "secret", "id=1001")
	for _, redact := range []bool{false, true} {
		d := drive(t, 200, 45, func(o *Options) { o.Redact = redact }, story()...)
		d.keys("m")
		labtest.Lacks(t, all(d), "secret", "id=1", "1001")
	}
}

func TestBriefWaitsDoNotShakeTheScreen(t *testing.T) {
	d, titles := drive(t, 80, 24, nil, chain(0)), func(screen string) (rows []int) {
		for i, line := range strings.Split(screen, "\n") {
			if strings.HasPrefix(line, "─") {
				rows = append(rows, i)
			}
		}
		return rows
	}
	before, brief := titles(d.keys("")), sample.Reading(1, 2)
	for i := range brief.Waits {
		brief.Waits[i].Age = model.Clocked(1)
	}
	d.read(brief)
	d.shows("", "2 blocked", "> 4711")
	if d.read(sample.Reading(2, 0)); fmt.Sprint(titles(d.keys(""))) != fmt.Sprint(before) || len(before) != 5 {
		t.Errorf("the panes moved from %v to %v", before, titles(d.keys("")))
	}
}

// BenchmarkKeyToFrame handles a key and draws the screen, over 10,000 waiters.
func BenchmarkKeyToFrame(b *testing.B) {
	for _, c := range [][3]string{
		{"move", "", "j k"}, {"move-unfolded", "1 j l", "G g"}, {"unfold", "j", "l h"}, {"sort", "2", "s s"},
		{"details", "", "enter esc"}, {"kill-dialog", "", "K esc"}, {"filter", "/", "q backspace"}, {"zoom", "", "2 esc"},
	} {
		b.Run(c[0], func(b *testing.B) {
			d := drive(b, 160, 45, nil, sample.Reading(0, 10_000))
			d.keys(c[1])
			keys := strings.Fields(c[2])
			for i := 0; b.Loop(); i++ {
				d.send(pressOf(keys[i%2]))
				d.View()
			}
		})
	}
}

// BenchmarkHour feeds the screen an hour of readings with 10,000 waiters. Run it with -benchtime=1x.
func BenchmarkHour(b *testing.B) {
	for b.Loop() {
		d := drive(b, 160, 45, nil)
		for i := 1; i <= 3600; i++ {
			d.read(sample.Reading(i, 10_000))
			if d.View(); i == 300 || i == 3600 {
				var memory runtime.MemStats
				runtime.GC()
				runtime.ReadMemStats(&memory)
				b.ReportMetric(float64(memory.HeapAlloc)/1e6, fmt.Sprintf("heap-MB-at-%dmin", i/60))
			}
		}
		runtime.KeepAlive(d)
	}
}

func TestMaskCoversThePastAndTheBlame(t *testing.T) {
	d := drive(t, 160, 45, nil, append(chronic(), chain(6), chain(7))...)
	labtest.Lacks(t, d.keys("m [")+d.keys("[")+d.keys("6")+d.keys("enter"), "secret", "id=1")
}

func TestAMessageGoesAwayByItself(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.shows("s", "Sorted by wait.")
	d.read(chain(20))
	labtest.Lacks(t, d.keys(""), "Sorted by")
}

func TestDetailsFollowTheCursorAndAskNothing(t *testing.T) {
	d := drive(t, 160, 45, nil, story()...)
	d.shows("", "Connection  4711")
	d.shows("j j j", "Connection  4790")
	if d.asked > 0 {
		t.Errorf("the server was asked %d times", d.asked)
	}
}

func TestFilterFindsAProgramAndAHolder(t *testing.T) {
	s := chain(0)
	s.Sessions[0].Program, s.Sessions[0].Holds = "nightly", []model.Hold{{Lock: model.Lock{Object: "shop.ledger"}}}
	for _, word := range []string{"n i g h t", "l e d g e r"} {
		drive(t, 80, 24, nil, s).shows("2 / "+word+" enter", "Transactions (1)", "> 4711")
	}
}

func TestAGapNeverLooksQuiet(t *testing.T) {
	replay := func(o *Options) { o.Poller, o.Killer, o.At = nil, nil, sample.Start.Add(40*time.Second) }
	d := drive(t, 80, 24, replay, sample.Reading(0, 0), sample.Reading(1, 0), sample.Reading(2, 0), sample.Reading(100, 0))
	d.shows("", "░░░░░░░░", "Nothing was recorded at that time")
}

func TestSuspendWithoutAShellSaysSo(t *testing.T) {
	d := drive(t, 80, 24, nil, story()...)
	d.send(tea.KeyPressMsg{Code: 'z', Mod: tea.ModCtrl})
	d.shows("", "no shell to suspend to")
}

func TestViewChangesNothing(t *testing.T) {
	for _, keys := range views {
		drawn, blind := drive(t, 80, 24, nil, story()...), drive(t, 80, 24, nil, story()...)
		for key := range strings.FieldsSeq(keys + " G pgdown") {
			blind.send(pressOf(key))
		}
		if a, b := drawn.keys(keys+" G pgdown"), blind.keys(""); a != b {
			t.Errorf("%q gives\n%s\nbut without the frames between,\n%s", keys, a, b)
		}
	}
}

func TestNoKeyReachesAValueWhileTheMaskIsLoading(t *testing.T) {
	d := drive(t, 160, 45, nil, story()...)
	d.slow = true
	labtest.Lacks(t, d.keys("m")+d.keys("enter")+d.keys("r"), "secret", "id=1")
}

func TestATimeThatRoundsUpKeepsItsColumn(t *testing.T) {
	for v, want := range map[float64]string{999.4: "999ms", 999.6: "1.0s", 9_940: "9.9s", 9_960: "10s"} {
		if got := millis(v); got != want {
			t.Errorf("%v ms reads %s, want %s", v, got, want)
		}
	}
}

func TestEveryCounterFitsBesideItsChart(t *testing.T) {
	for _, one := range allSeries {
		for _, v := range []float64{0, 99.96, 999.96, 9_960, 99_999} {
			if scale := " max " + one.print(v); len(scale) > scaleWidth {
				t.Errorf("%s: %q is wider than %d", one.name, scale, scaleWidth)
			}
		}
	}
}
