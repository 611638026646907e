package tui

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"charm.land/bubbles/v2/spinner"
	tea "charm.land/bubbletea/v2"
	"github.com/charmbracelet/x/ansi"

	"locktop/internal/diagnose"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/model"
	"locktop/source"
)

var update = flag.Bool("update", false, "rewrite the golden screens")

func TestMain(m *testing.M) {
	time.Local = time.UTC
	if os.Getenv(crashing) != "" {
		crash()
	}
	os.Exit(m.Run())
}

// driver presses keys on a screen, and plays its server.
type driver struct {
	*root
	t        testing.TB
	memory   recording.Memory
	splitter recording.Splitter
	time     time.Time
	kills    []model.Kill
	interval time.Duration
	// slow holds back every command, as a server that does not answer would.
	slow bool
	// outcome is what a kill comes to, if not Gone. asked counts the requests for details.
	outcome model.Outcome
	asked   int
	// clipboard is all that was copied.
	clipboard string
}

func drive(t testing.TB, width, height int, change func(*Options), readings ...*model.Snapshot) *driver {
	d, closed := &driver{t: t, time: sample.Start}, make(chan source.Status)
	close(closed)
	options := Options{Timeline: &d.memory, News: closed, Explainer: d, Killer: d, Poller: d, Interval: time.Second, Limits: model.DefaultLimits()}
	if change != nil {
		change(&options)
	}
	d.root = newRoot(t.Context(), newScreen(t.Context(), options), options)
	d.clock = func() time.Time { return d.time }
	d.send(tea.WindowSizeMsg{Width: width, Height: height})
	d.read(readings...)
	return d
}

func (d *driver) SetInterval(interval time.Duration) { d.interval = interval }
func (*driver) SetMasked(bool)                       {}
func (*driver) Hold() func()                         { return func() {} }

func (d *driver) Details(context.Context, model.Target) model.Details {
	d.asked++
	return model.Details{Program: "shop-api", Earlier: []model.Statement{{SQL: "SELECT 'secret'\nFROM carts"}}}
}

func (*driver) Explain(_ context.Context, target model.Target) model.Plan {
	return model.Plan{
		Statement: target.Session.Latest(), Origin: model.Quote("the connection's own plan"), Columns: []string{"id", "table", "type", "key", "ref", "extra"},
		Steps: []model.PlanStep{{Cells: []string{"1", "stock", "ALL", "", "", "Using where"}, Scan: model.Quote("reads all of stock")}},
	}
}

func (d *driver) KillSome(_ context.Context, targets []model.Target, mode model.KillMode) []model.Kill {
	kill := model.Kill{Certainty: model.Sure, Target: targets[0], Mode: mode, Outcome: cmp.Or(d.outcome, model.Gone), Detail: model.Quote("the connection has ended")}
	d.kills = append(d.kills, kill)
	return []model.Kill{kill}
}

func (d *driver) send(msg tea.Msg) {
	switch msg := msg.(type) {
	case nil:
	case tea.BatchMsg:
		for _, cmd := range msg {
			d.send(cmd())
		}
	case spinner.TickMsg:
	case source.Status:
		d.send(news{Status: msg})
	default:
		if strings.Contains(fmt.Sprintf("%T", msg), "Clipboard") {
			d.clipboard += fmt.Sprint(msg)
		}
		if _, cmd := d.Update(msg); cmd != nil && !d.slow {
			d.send(cmd())
		}
	}
}

func (d *driver) read(readings ...*model.Snapshot) {
	for _, s := range readings {
		for _, e := range d.splitter.Split(s) {
			d.memory.Add(e)
		}
		if d.time = s.TakenAt; d.servers[0].Poller != nil {
			d.send(source.Status{Next: time.Second})
		}
	}
	d.send(source.Status{Next: time.Second})
}

var namedKeys = map[string]rune{"enter": tea.KeyEnter, "esc": tea.KeyEscape, "tab": tea.KeyTab, "pgdown": tea.KeyPgDown, "backspace": tea.KeyBackspace}

func pressOf(key string) tea.KeyPressMsg {
	if key == "space" {
		return tea.KeyPressMsg{Code: tea.KeySpace, Text: " "}
	}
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
		s.Sessions = append(s.Sessions, model.Session{ID: id, User: "app", Statement: model.SQL(statement), Time: model.Clocked(7)})
		s.Waits = append(s.Waits, model.Wait{Waiter: id, Certainty: model.Sure, Blockers: []string{blocker}, Age: model.Clocked(7), Queued: queued, Lock: model.Lock{Kind: model.KindMetadata, Object: "shop.订单"}})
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

// leak is 90 waiters under 26 idle connections of one pool.
func leak() *model.Snapshot {
	s := sample.Reading(0, 90)
	for i := range 25 {
		holder := s.Sessions[0]
		holder.ID = strconv.Itoa(4712 + i)
		holder.Earlier = []model.Statement{{SQL: model.SQL(fmt.Sprint("UPDATE stock SET qty = qty - 1 WHERE id = ", i+2))}}
		s.Sessions = append(s.Sessions, holder)
	}
	for i := range s.Waits {
		w := &s.Waits[i]
		w.Blockers, w.Lock.Key, w.Lock.Place = []string{strconv.Itoa(4711 + i%26)}, fmt.Sprintf("id=%d", i%26+1), strconv.Itoa(i%26)
	}
	return s
}

// chronic is a few seconds in which three always wait briefly, and never at a reading.
func chronic() (readings []*model.Snapshot) {
	busy := sample.Reading(0, 3)
	busy.Sessions[0].Program, busy.Sessions[0].Earlier = "checkout", []model.Statement{{SQL: "SELECT qty FROM stock WHERE id = 1 FOR UPDATE"}, {SQL: "INSERT INTO log VALUES ('secret')"}}
	busy.Sessions[0].Time, busy.Sessions[0].Trx.Age = model.Clocked(0.14), model.Clocked(0)
	busy.Sessions[0].Holds = []model.Hold{{Lock: busy.Waits[0].Lock, Certainty: model.Sure, Statement: "SELECT qty FROM stock WHERE id = 1 FOR UPDATE", Held: model.Clocked(0.15), IdleSeconds: 0.14}}
	for n := range 6 {
		s := sample.Reading(n, 0)
		s.Counters.RowWaits, s.Counters.RowWaitMS = new(int64(30*n)), new(int64(3000*n))
		s.Samples = slices.Repeat([]model.Sample{diagnose.SampleOf(busy, 0.1)}, 10)
		readings = append(readings, s)
	}
	return readings
}

// With this variable set, the test program shows a screen that panics at the key "!".
const crashing = "LOCKTOP_TEST_CRASH"

type fragile struct{ part }

func (f fragile) Update(msg tea.Msg) (tea.Msg, tea.Cmd) {
	if key, pressed := msg.(tea.KeyPressMsg); pressed && key.Text == "!" {
		panic("a bug in a part")
	}
	return f.part.Update(msg)
}

func crash() {
	ctx := context.Background()
	if run(newRoot(ctx, fragile{newScreen(ctx, Options{})}), screenFPS) != nil {
		os.Exit(1)
	}
	os.Exit(0)
}

// guesses is three readers behind one of thirteen idle connections, on a MariaDB that does not say which.
func guesses(n int) *model.Snapshot {
	s := sample.Reading(n, 0)
	s.Server.Flavor, s.Server.Version = model.MariaDB, "10.11.6"
	s.Notices = []model.Notice{{Section: model.SectionMetadata, Problem: model.Quote("metadata_lock_info is not installed, so holders are inferred")}}
	var candidates []string
	for id := 33; id > 20; id-- {
		candidates = append(candidates, strconv.Itoa(id))
		s.Sessions = append(s.Sessions, model.Session{ID: strconv.Itoa(id), User: "app", Idle: true, Time: model.Clocked(9)})
	}
	for _, id := range []string{"41", "42", "43"} {
		s.Sessions = append(s.Sessions, model.Session{ID: id, User: "app", Statement: "SELECT * FROM stock", Time: model.Clocked(8)})
		lock := model.Lock{Kind: model.KindMetadata, Object: "shop.stock"}
		s.Waits = append(s.Waits, model.Wait{Waiter: id, Blockers: candidates, Lock: lock, Age: model.Clocked(8), Certainty: model.Guess(model.Quote("it was the last at work before the wait"))})
	}
	return s
}
