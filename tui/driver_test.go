package tui

import (
	"context"
	"flag"
	"os"
	"path/filepath"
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

var update = flag.Bool("update", false, "rewrite the golden screens")

func TestMain(m *testing.M) {
	time.Local = time.UTC
	os.Exit(m.Run())
}

// driver presses keys on a screen, and plays its server.
type driver struct {
	*app
	t        testing.TB
	memory   recording.Memory
	splitter recording.Splitter
	time     time.Time
	kills    []model.Kill
	interval time.Duration
	// slow holds back every command, as a server that does not answer would.
	slow bool
	// others are the messages that are not the screen's own, such as a clipboard's.
	others []tea.Msg
}

func drive(t testing.TB, width, height int, change func(*Options), readings ...*model.Snapshot) *driver {
	d, closed := &driver{t: t, time: sample.Start}, make(chan source.Status)
	close(closed)
	options := Options{Timeline: &d.memory, News: closed, Explainer: d, Killer: d, Poller: d, Interval: time.Second, Limits: model.DefaultLimits()}
	if change != nil {
		change(&options)
	}
	d.app = newApp(t.Context(), options)
	d.clock = func() time.Time { return d.time }
	d.send(tea.WindowSizeMsg{Width: width, Height: height})
	d.read(readings...)
	return d
}

func (d *driver) SetInterval(interval time.Duration) { d.interval = interval }
func (*driver) SetMasked(bool)                       {}
func (*driver) Hold() func()                         { return func() {} }

func (*driver) Details(context.Context, model.Target) model.Details {
	return model.Details{Program: "shop-api", Earlier: []model.Statement{{SQL: "SELECT 'secret'\nFROM carts"}}}
}

func (*driver) Explain(_ context.Context, target model.Target) model.Plan {
	return model.Plan{
		Statement: target.Session.Latest(), Origin: "the connection's own plan", Columns: []string{"id", "table", "type", "key", "ref", "extra"},
		Steps: []model.PlanStep{{Cells: []string{"1", "stock", "ALL", "", "", "Using where"}, Scan: "reads all of stock"}},
	}
}

func (d *driver) Kill(_ context.Context, target model.Target, mode model.KillMode) (model.Outcome, string) {
	d.kills = append(d.kills, model.Kill{Target: target, Mode: mode})
	return model.Gone, "the connection has ended"
}

func (d *driver) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case nil:
	case tea.BatchMsg:
		for _, cmd := range msg {
			d.send(cmd())
		}
	case reply, source.Status, tea.KeyPressMsg, tea.PasteMsg, tea.WindowSizeMsg:
		if _, cmd := d.Update(msg); cmd != nil && !d.slow {
			d.send(cmd())
		}
	default:
		d.others = append(d.others, msg)
	}
}

func (d *driver) read(readings ...*model.Snapshot) {
	for _, s := range readings {
		for _, e := range d.splitter.Split(s) {
			d.memory.Add(e)
		}
		if d.time = s.TakenAt; d.live() {
			d.send(source.Status{Next: time.Second})
		}
	}
	d.send(source.Status{Next: time.Second})
}

var namedKeys = map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "space": tea.KeySpace, "pgdown": tea.KeyPgDown, "backspace": tea.KeyBackspace}

func pressOf(key string) tea.KeyPressMsg {
	if code := namedKeys[key]; code != 0 {
		return tea.KeyPressMsg{Code: code}
	}
	return tea.KeyPressMsg{Code: rune(key[0]), Text: key}
}

// keys presses keys that are separated by spaces, and returns the screen.
func (d *driver) keys(keys string) string {
	for key := range strings.FieldsSeq(keys) {
		d.View()
		d.send(pressOf(key))
	}
	lines := strings.Split(ansi.Strip(d.View().Content), "\n")
	for i := range lines {
		lines[i] = strings.TrimRight(lines[i], " ")
	}
	return strings.Join(lines, "\n") + "\n"
}

func (d *driver) shows(keys string, parts ...string) {
	d.t.Helper()
	labtest.Contains(d.t, d.keys(keys), parts...)
}

func golden(t *testing.T, name, screen string) {
	t.Helper()
	path := filepath.Join("testdata", name+".txt")
	if *update {
		labtest.Check(t, os.WriteFile(path, []byte(screen), 0o644))
	}
	if want, _ := os.ReadFile(path); screen != string(want) {
		t.Errorf("%s differs (-update accepts it):\n%s\nwant:\n%s", path, screen, want)
	}
}

// chain is a row wait that holds up an ALTER that holds up readers.
func chain(n int) *model.Snapshot {
	s := sample.Reading(n, 36)
	s.Sessions[36].ID, s.Waits[35].Waiter, s.Sessions[36].User = "4730", "4730", "批处理"
	s.Waits[35].Lock.Key, s.Waits[35].Lock.Place = "id=5", "2:4:6"
	add := func(id, statement, blocker string, queued bool) {
		s.Sessions = append(s.Sessions, model.Session{ID: id, User: "app", Statement: statement, Seconds: 7})
		s.Waits = append(s.Waits, model.Wait{Waiter: id, Blockers: []string{blocker}, Seconds: 7, Queued: queued, Lock: model.Lock{Kind: model.KindMetadata, Object: "shop.订单"}})
	}
	add("4790", "ALTER TABLE 订单 ADD note TEXT", "4730", false)
	for _, id := range []string{"4801", "4802", "4803"} {
		add(id, "SELECT * FROM 订单 WHERE id = "+id, "4790", true)
	}
	s.Deadlocks = []model.Deadlock{sample.Deadlock("a")}
	return s
}

func story() []*model.Snapshot {
	return []*model.Snapshot{sample.Reading(4, 0), sample.Reading(5, 3), sample.Reading(6, 0), sample.Reading(7, 20), chain(8)}
}
