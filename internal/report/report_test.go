package report

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/present"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/study"
	"locktop/internal/timeline"
	"locktop/model"
)

func analyze(s *model.Snapshot) *present.Answer {
	return present.NewAnswer(s, model.DefaultLimits(), timeline.Contention{}, timeline.Blame{})
}

func blinded() *model.Snapshot {
	s := sample.Reading(0, 0)
	s.Notices = []model.Notice{{Section: model.SectionWaits, Problem: model.Quote("denied | by policy"), Fix: model.Quote("GRANT PROCESS"), Blind: true}}
	s.Coverage = model.Absent
	return s
}

func compact(t *testing.T, text []byte) string {
	t.Helper()
	var out bytes.Buffer
	labtest.Check(t, json.Compact(&out, text))
	return out.String()
}

// These names are released. They may be added to, never changed.
func TestJSONNames(t *testing.T) {
	labtest.Contains(t, compact(t, SnapshotJSON(analyze(sample.Reading(0, 2)))),
		`{"format":1,"taken_at":"2026-01-05T14:02:11Z","collect_ms":4,"complete":true,"server":{"flavor":"mysql","version":"8.4.2"`,
		`"roots":[{"id":"4711","blocked":2,"inferred":false`, `"findings":[{"code":"idle-transaction","summary":"idle for 2m14s in an open transaction","remedy":"Have`,
		`"waits":[{"waiter":"5000","blockers":["4711"],"kind":"row","object":"shop.stock","seconds":48`,
		`"transactions":[{"connection":"4711","id":"904711","age_seconds":136`, `"notices":[]`)
	labtest.Contains(t, compact(t, SnapshotJSON(analyze(blinded()))),
		`"complete":false`, `"roots":[],"groups":[],"fixes":[],"contention":{"seconds":0`, `"waits":[],"transactions":[]`, `"notices":[{"section":"waits","problem":"denied | by policy","fix":"GRANT PROCESS"`)
	for count, want := range [][]string{
		{`{"format":1,"deadlocks":[],`},
		{`"victim":"4602","pattern":"opposite-order"`, `"transactions":[{"connection":"4602"`, `"statement":"UPDATE orders`, `"waits_for":{"table":"shop.orders"`},
		{`"count":2,"pattern":"opposite-order","tables":["shop.orders","shop.pay_flow"]`},
	} {
		var out bytes.Buffer
		w := Deadlocks{Out: &out, JSON: true}
		for range count {
			labtest.Check(t, w.Add(sample.Deadlock("a")))
		}
		labtest.Check(t, w.Close(""))
		labtest.Contains(t, compact(t, out.Bytes()), want...)
	}
}

func TestCheck(t *testing.T) {
	calm := func(change func(*model.Snapshot)) *model.Snapshot {
		s := sample.Reading(0, 6)
		for i := range s.Sessions {
			s.Sessions[i].Trx.Age = model.Clocked(60)
		}
		for i := range s.Waits {
			s.Waits[i].Age = model.Clocked(10)
		}
		change(s)
		return s
	}
	for want, s := range map[string]*model.Snapshot{
		"OK - 6 waiters":                 calm(func(*model.Snapshot) {}),
		"WARNING - a transaction open":   calm(func(s *model.Snapshot) { s.Sessions[0].Trx.Age = model.Clocked(s.Sessions[0].Trx.Age.About() + 1) }),
		"WARNING - 121 of 151":           calm(func(s *model.Snapshot) { s.Server.Connections = 121 }),
		"CRITICAL - a wait of 11s":       calm(func(s *model.Snapshot) { s.Waits[0].Age = model.Clocked(11) }),
		"CRITICAL - a metadata wait":     calm(func(s *model.Snapshot) { s.Waits[0].Lock.Kind = model.KindMetadata }),
		"CRITICAL - 6 waiters (limit 5)": calm(func(s *model.Snapshot) { s.Server.Flavor = model.TiDB }),
		"CRITICAL - 11 waiters":          sample.Reading(0, 11),
		"UNKNOWN - could not list":       calm(func(s *model.Snapshot) { s.Coverage = model.Partial }),
		"UNKNOWN - could not look":       blinded(),
	} {
		state, line := Check(analyze(s))
		if !strings.HasPrefix(line, "LOCKTOP "+want) || !strings.HasPrefix(want, state.String()) || strings.Count(line, "|") > 1 {
			t.Errorf("%v %s; want %s", state, line, want)
		}
	}
}

func TestCouldNotLookNeverReadsAsNoLocks(t *testing.T) {
	g := analyze(blinded())
	text := Text(g, 80)
	labtest.Contains(t, text, "Could not look", "GRANT PROCESS")
	labtest.Lacks(t, text+Prometheus(g, Unknown), "No lock waits", "locktop_waiters")
	labtest.Contains(t, Prometheus(g, Unknown), "locktop_up 0\n")
	labtest.Contains(t, Markdown(studyOf(t, redact.Passwords, blinded()), nil), "could not look in 1 reading", "| Most waiters at once | not known, as no reading had it |")
}

func TestPrometheusPassesPromtool(t *testing.T) {
	text := Prometheus(analyze(sample.Reading(700, 3)), Critical)
	labtest.Contains(t, text, "locktop_up 1\n", "locktop_waiters 3\n", "locktop_row_lock_wait_seconds_total 1.2\n")
	labtest.Lacks(t, text, "{")
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("promtool is not installed")
	}
	manual, err := os.ReadFile("../../docs/monitoring.md")
	labtest.Check(t, err)
	_, rules, _ := strings.Cut(string(manual), "```yaml\n")
	rules, _, _ = strings.Cut(rules, "```")
	for input, args := range map[string][]string{text: {"check", "metrics"}, rules: {"check", "rules", "/dev/stdin"}} {
		cmd := exec.Command("promtool", args...)
		cmd.Stdin = strings.NewReader(input)
		if out, err := cmd.CombinedOutput(); err != nil || strings.Contains(string(out), " 0 rules") {
			t.Errorf("promtool %v: %v\n%s", args, err, out)
		}
	}
}

// Prometheus itself judges the manual's alerts, on gauges that nobody renews.
func TestTheManualsAlertsNoticeStaleGauges(t *testing.T) {
	if _, err := exec.LookPath("promtool"); err != nil && os.Getenv("CI") == "" {
		t.Skip("promtool is not installed")
	}
	manual, err := os.ReadFile("../../docs/monitoring.md")
	labtest.Check(t, err)
	_, rules, _ := strings.Cut(string(manual), "```yaml\n")
	rules, _, _ = strings.Cut(rules, "```")
	labtest.Contains(t, Prometheus(analyze(sample.Reading(0, 0)), OK), "\nlocktop_reading_timestamp_seconds 1.767621731e+09\n")
	tests := "rule_files: [rules.yml]\ntests:\n"
	for _, c := range []struct{ timestamps, recording, alert, firing string }{
		{"0+60x20", "1x20", "LocksNotWatched", "[]"}, {"0x20", "1x20", "LocksNotWatched", "[{}]"},
		{"0+60x20", "1x20", "LocksNotRecorded", "[]"}, {"0+60x20", "0x20", "LocksNotRecorded", "[{}]"},
	} {
		tests += fmt.Sprintf(`- interval: 1m
  input_series: [{series: locktop_up, values: 1x20}, {series: locktop_reading_timestamp_seconds, values: %s}, {series: locktop_recording, values: %s}]
  alert_rule_test: [{eval_time: 15m, alertname: %s, exp_alerts: %s}]
`, c.timestamps, c.recording, c.alert, c.firing)
	}
	t.Chdir(t.TempDir())
	labtest.Check(t, errors.Join(os.WriteFile("rules.yml", []byte(rules), 0o600), os.WriteFile("tests.yml", []byte(tests), 0o600)))
	if out, err := exec.Command("promtool", "test", "rules", "tests.yml").CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func studyOf(t testing.TB, level redact.Level, readings ...*model.Snapshot) *study.Study {
	t.Helper()
	var memory recording.Memory
	var splitter recording.Splitter
	for _, s := range readings {
		for _, e := range splitter.Split(s) {
			memory.Add(e)
		}
	}
	memory.Add(recording.Entry{Kill: &model.Kill{Certainty: model.Sure, Target: analyze(readings[len(readings)/2]).Target("4711"), Mode: model.KillConnection, Outcome: model.Gone}})
	s, err := study.Of(t.Context(), &memory, study.Options{Limits: model.DefaultLimits(), Mask: level})
	labtest.Check(t, err)
	return s
}

func TestMarkdown(t *testing.T) {
	peak := sample.Reading(2, 20)
	peak.Deadlocks = []model.Deadlock{sample.Deadlock("a")}
	readings := []*model.Snapshot{sample.Reading(0, 0), sample.Reading(1, 10), peak, sample.Reading(3, 0), sample.Reading(14, 0)}
	before := studyOf(t, redact.Passwords, readings...)
	labtest.Contains(t, Markdown(before, nil), "| 2026-01-05 14:02:11 | 3s | 20 | 20 blocked by 4711", "└─ ×20", "[hot-row]", "| `shop.stock` | 30 |",
		"| `UPDATE stock SET qty = qty - ? WHERE id = ?` | 30 |", "### opposite-order, seen 1 time", "| connection 4711 (app@10.0.3.7) |", "secret")
	labtest.Lacks(t, Markdown(studyOf(t, redact.Values, readings...), nil), "secret", "id=1")
	labtest.Contains(t, Markdown(studyOf(t, redact.Passwords, sample.Reading(0, 0), sample.Reading(7, 5)), before),
		"| Most waiters at once | 20 | 5 | -75% |", "| Sampled p95 wait, s | 48 | 55 | +15% |", "| Deadlocks | 0 | 0 | none |")
}

func TestServerTextStaysText(t *testing.T) {
	const hostile = "\x1b[2J\u009b\u202e\n```\n# <img src=x> | [a](b) \xff"
	s := sample.Reading(1, 1)
	s.Sessions[0].User, s.Sessions[0].Earlier[0].SQL, s.Sessions[1].Statement, s.Waits[0].Lock.Object = hostile, hostile, hostile, hostile
	g := analyze(s)
	_, line := Check(g)
	page := Markdown(studyOf(t, redact.Passwords, s), nil)
	labtest.Lacks(t, page+line+Text(g, 200)+string(SnapshotJSON(g)), "\x1b", "\u009b", "\u202e", "\xff")
	fenced := false
	for line := range strings.Lines(page) {
		if strings.HasPrefix(line, "````") {
			fenced = !fenced
		}
		if !fenced && !strings.Contains(line, "```` ") && (strings.Contains(line, " <img") || strings.Contains(line, "[a]")) || strings.Contains(line, "> | [") && line[0] == '|' {
			t.Errorf("live markup: %s", line)
		}
	}
}

func TestWhatWasSeenStandsBesideWhatCouldNotBeRead(t *testing.T) {
	s := sample.Reading(0, 21)
	s.Notices = blinded().Notices
	state, line := Check(analyze(s))
	if state != Critical {
		t.Errorf("%v: %s", state, line)
	}
	labtest.Contains(t, line+Prometheus(analyze(s), state), "CRITICAL - 21 waiters", "could not look", "| waiters=21", "locktop_up 0\n", "locktop_waiters 21\n")
}

func memoryOf(n *sample.Night, logged ...recording.Entry) *recording.Memory {
	memory, splitter := &recording.Memory{}, recording.Splitter{}
	for _, s := range n.Readings {
		logged = append(logged, splitter.Split(s)...)
	}
	for _, e := range logged {
		memory.Add(e)
	}
	return memory
}

func ticketsOf(t *testing.T, n *sample.Night, logged ...recording.Entry) (tickets []string) {
	h, err := study.NewWatch(memoryOf(n, logged...), model.DefaultLimits()).History(t.Context(), study.Options{Mask: redact.Passwords})
	labtest.Check(t, err)
	for i := range h.Incidents {
		tickets = append(tickets, Ticket(h, &h.Incidents[i], model.DefaultLimits()))
	}
	return tickets
}

func TestTickets(t *testing.T) {
	first, second := sample.Hold{ID: "11", Table: "stock"}, sample.Hold{ID: "12", Table: "stock", Since: 40}
	n := new(sample.Night).Quiet(10).Stall(first, 20, 10).Drain("stock", 4).Quiet(30).Stall(second, 3, 5).TimeOut().Idle(second, 15).Quiet(5).
		Contend("orders", 20).Quiet(20).Deadlocks(5).Quiet(70).Stall(first, 3, 5).Skip(76).Quiet(20)
	long := &n.Readings[19].Sessions[0]
	long.Earlier = append(long.Earlier, slices.Repeat([]model.Statement{{SQL: "SELECT 1"}}, 200)...)
	long.Earlier = append(long.Earlier, model.Statement{SQL: "INSERT INTO the_last VALUES (1)"})
	note := model.Note{At: sample.At(15), By: "dba@bastion", Text: "a <b>deploy</b>\n# again", Run: n.Readings[0].Server.Run, About: sample.At(15)}
	tickets := ticketsOf(t, n, recording.Entry{Kill: new(sample.Kill("11", 19))}, recording.Entry{Note: &note})
	if len(tickets) != 5 {
		t.Fatal(tickets)
	}
	labtest.Contains(t, tickets[0], "Root: 20 blocked by 11", "KILL CONNECTION 11 by dba@bastion. That held for 3", "came back", "Ended: by the kill",
		`dba@bastion: a \<b\>deploy\</b\> \# again`, "stock.py:12", "takes the lock", "the_last")
	labtest.Contains(t, tickets[1], "no kill was recorded", "the waiters timed out, while the transaction of 12 was still open", "the same cause, 2 times this week")
	labtest.Contains(t, tickets[2], "**Lock contention", "3 connections wait on average", "100% of the waiting is behind orders.py:12", "it died down")
	labtest.Contains(t, tickets[3], "**Deadlocks", "5 deadlocks", "5 caught", "Side 4602: waited in `UPDATE orders", "same order")
	labtest.Lacks(t, tickets[3], "waited at once", "Locked by", "Done")
	labtest.Contains(t, tickets[4], "Ended: not seen", "1 gap. Not seen for 1m17s")
}

func TestAFleetsGaugesAreLabelled(t *testing.T) {
	text := Exposition(map[string][]Metric{"db1:3306": Metrics(analyze(sample.Reading(0, 3)), OK), `a"b`: Metrics(nil, Unknown)})
	labtest.Contains(t, text, "# TYPE locktop_up gauge\n"+`locktop_up{server="a\"b"} 0`+"\n"+`locktop_up{server="db1:3306"} 1`, `locktop_waiters{server="db1:3306"} 3`)
}

func TestWaitersThatNoReadingCaughtAreALowerBound(t *testing.T) {
	n := new(sample.Night).Quiet(10).Contend("orders", 20).Quiet(20)
	for _, s := range n.Readings {
		s.Samples = nil
	}
	labtest.Contains(t, ticketsOf(t, n)[0], "3 connections wait on average, and 3 or more at the peak")
	labtest.Contains(t, Markdown(studyOf(t, redact.Passwords, n.Readings...), nil), "| Most waiters at once | 3 |")
}

func TestWaitersThatOnlyASampleSawCountOutsideAnIncident(t *testing.T) {
	s := studyOf(t, redact.Passwords, new(sample.Night).Quiet(10).Contend("orders", 1).Quiet(20).Readings...)
	if len(s.Incidents) > 0 || s.MostWaiters != 3 {
		t.Errorf("%d incidents, and %d waiters at once", len(s.Incidents), s.MostWaiters)
	}
}
