package study

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/timeline"
	"locktop/model"
)

var (
	options  = Options{Limits: model.DefaultLimits(), Mask: redact.Passwords}
	checkout = sample.Hold{ID: "11", Table: "stock"}
	another  = sample.Hold{ID: "12", Table: "stock", Since: 20}
	report   = sample.Hold{ID: "13", Table: "orders", Since: 20}
)

func night() *sample.Night { return new(sample.Night).Quiet(10) }

func inMemory(readings []*model.Snapshot) *recording.Memory {
	memory, splitter := &recording.Memory{}, recording.Splitter{}
	for _, s := range readings {
		for _, e := range splitter.Split(s) {
			memory.Add(e)
		}
	}
	return memory
}

// inFiles begins a new one wherever it is told to, and names them in order whatever the clock did.
func inFiles(t *testing.T, readings []*model.Snapshot, splitBefore func(i int) bool) []recording.Track {
	dir := t.TempDir()
	var file *recording.Writer
	var splitter recording.Splitter
	for i, s := range readings {
		if i == 0 || splitBefore(i) {
			if file != nil {
				labtest.Check(t, file.Close())
			}
			var err error
			file, err = recording.Create(filepath.Join(dir, sample.At(i).Format("locktop-20060102T150405.000Z.jsonl.gz")), 1<<30)
			labtest.Check(t, err)
		}
		for _, e := range splitter.Split(s) {
			labtest.Check(t, file.Add(e))
		}
	}
	tracks, err := recording.Tracks(dir)
	labtest.Check(t, errors.Join(file.Close(), err))
	return tracks
}

func historyIn(t *testing.T, tracks []recording.Track) History {
	h, err := HistoryOf(t.Context(), tracks, options)
	labtest.Check(t, err)
	return h
}

func second(then time.Time) int { return int(then.Sub(sample.Start).Round(time.Second).Seconds()) }

func listed(incidents []Incident) string {
	var lines []string
	for _, i := range incidents {
		line := fmt.Sprintf("%s %d-%d %s", i.Trouble, second(i.From), second(i.Until), i.Ending)
		for _, group := range timeline.KillGroups(i.Kills) {
			result := i.Verdict(group).Result
			held, known := result == timeline.Held, result != timeline.Undecided
			line += fmt.Sprintf(", %s held: %s", group[0].Target.Session.ID, map[bool]string{true: strconv.FormatBool(held), false: "?"}[known])
		}
		lines = append(lines, line)
	}
	return strings.Join(lines, "; ")
}

func TestAnIncidentIsWhatAPersonWouldCallOne(t *testing.T) {
	hung := night()
	for range 6 {
		hung.Stall(checkout, 3, 50).TimeOut().Idle(checkout, 40)
	}
	kills := func(id string, second int) []model.Kill { return []model.Kill{sample.Kill(id, second)} }
	cancel := kills("11", 14)
	cancel[0].Mode, cancel[0].Target.Session.Idle = model.KillQuery, true
	for name, c := range map[string]struct {
		night *sample.Night
		kills []model.Kill
		want  string
	}{
		"waiters that come back":      {hung.Stall(checkout, 3, 5).Quiet(20), nil, "pile-up 10-554 released"},
		"the holder outlasts them":    {night().Stall(checkout, 3, 5).TimeOut().Idle(checkout, 30), nil, "pile-up 10-14 timed out"},
		"a pause of two seconds":      {night().Stall(checkout, 3, 5).Idle(checkout, 2), nil, "pile-up 10-14 ongoing"},
		"build-up, stall and drain":   {night().Contend("stock", 8).Stall(checkout, 20, 10).Drain("stock", 4).Quiet(20), nil, "pile-up 9-31 released"},
		"a stall in all-day trouble":  {night().Contend("stock", 60).Stall(report, 20, 30).Contend("stock", 60).Quiet(20), nil, "contention 9-159 subsided; pile-up 70-99 released"},
		"another cause":               {night().Stall(checkout, 3, 5).Quiet(3).Stall(report, 3, 5).Quiet(20), nil, "pile-up 10-14 released; pile-up 18-22 released"},
		"no time":                     {night().Stall(checkout, 30, 1).Quiet(20), nil, ""},
		"a kill":                      {night().Stall(checkout, 20, 10).Drain("stock", 4).Quiet(20), kills("11", 19), "pile-up 10-23 killed, 11 held: true"},
		"a kill that does not hold":   {night().Stall(checkout, 3, 10).Quiet(3).Stall(another, 3, 9).Quiet(20), kills("11", 19), "pile-up 10-31 released, 11 held: false"},
		"a cancel of an idle holder":  {night().Stall(checkout, 3, 15).Quiet(20), cancel, "pile-up 10-24 released, 11 held: false"},
		"a cancel, and then a commit": {night().Stall(checkout, 3, 6).Quiet(20), cancel, "pile-up 10-15 released, 11 held: false"},
		"a kill of a bystander":       {night().Stall(checkout, 3, 10).Quiet(20), kills("99", 19), "pile-up 10-19 released, 99 held: ?"},
		"a kill in a pause":           {night().Stall(checkout, 3, 5).TimeOut().Idle(checkout, 30).Quiet(20), kills("11", 44), "pile-up 10-14 killed, 11 held: true"},
		"a kill long after":           {night().Stall(checkout, 3, 5).Quiet(1000), kills("11", 914), "pile-up 10-14 released"},
		"an outage of the recorder":   {night().Stall(checkout, 3, 5).Skip(76).Quiet(20), nil, "pile-up 10-14 not seen"},
		"the same root after a gap":   {night().Stall(checkout, 3, 5).Skip(600).Stall(checkout, 3, 5).Quiet(20), nil, "pile-up 10-619 released"},
		"a restart":                   {night().Stall(checkout, 3, 5).Skip(20).Restart().Quiet(20), nil, "pile-up 10-14 restarted"},
		"the clock steps back":        {night().Stall(checkout, 3, 5).Skip(-3600).Quiet(5).Stall(report, 3, 5).Quiet(20), nil, "pile-up -3580--3576 released; pile-up 10-14 not seen"},
		"deadlocks":                   {night().Deadlocks(2).Quiet(30).Deadlocks(2).Quiet(70).Deadlocks(2).Quiet(70), nil, "deadlocks 10-43 subsided"},
	} {
		o := options
		o.Logbook.Kills = c.kills
		s, err := Of(t.Context(), inMemory(c.night.Readings), o)
		if labtest.Check(t, err); listed(s.Incidents) != c.want {
			t.Errorf("%s: %s, want %s", name, listed(s.Incidents), c.want)
		}
	}
}

func randomNight(random *rand.Rand) *sample.Night {
	n := night()
	holder := checkout
	for range 12 {
		if random.IntN(3) == 0 {
			holder = sample.Hold{ID: strconv.Itoa(11 + random.IntN(3)), Table: []string{"stock", "orders"}[random.IntN(2)], Since: n.Second}
		}
		switch length := 1 + random.IntN(15); random.IntN(10) {
		case 0, 1:
			n.Stall(holder, 1+random.IntN(15), length)
		case 2:
			n.Stall(holder, 12, length).Drain(holder.Table, 3)
		case 3:
			n.Stall(holder, 2, length).TimeOut().Idle(holder, length)
		case 4:
			n.Contend(holder.Table, length)
		case 5:
			n.Deadlocks(length)
		case 6:
			n.Quiet(2).Skip([]int{8, 76, 400, -3600}[random.IntN(4)])
		case 7:
			n.Restart().Quiet(1)
		default:
			n.Quiet(length)
		}
	}
	return n
}

// whole is all that a list or a ticket is made from.
func whole(incidents []Incident, gaps []model.Gap) string {
	var data []any
	for _, i := range incidents {
		data = append(data, i.Incident, i.Number, i.Cause, i.Times, i.Summary())
	}
	text, _ := json.Marshal(append(data, gaps))
	return string(text)
}

func wholeHistory(h History) string {
	var gaps []model.Gap
	for _, gap := range h.Gaps {
		gaps = append(gaps, gap.Gap)
	}
	return whole(h.Incidents, gaps)
}

func TestTheAnswerIsTheSameHoweverTheReadingsCome(t *testing.T) {
	incidents := 0
	for seed := range uint64(40) {
		random := rand.New(rand.NewPCG(seed, 1))
		readings := randomNight(random).Readings
		memory := inMemory(readings)
		s, err := Of(t.Context(), memory, options)
		labtest.Check(t, err)
		want := whole(s.Incidents, s.Gaps)
		incidents += len(s.Incidents)

		tracks := inFiles(t, readings, func(int) bool { return random.IntN(12) == 0 })
		answers := map[string]History{"from files": historyIn(t, tracks), "from their indexes": historyIn(t, tracks)}
		for _, segment := range tracks[0].Segments {
			if spoilt := []string{"{", "{}\n{}\n", "", "", ""}[random.IntN(5)]; spoilt != "" {
				labtest.Check(t, os.WriteFile(segment.Path+recording.IndexSuffix, []byte(spoilt), 0o600))
			}
		}
		answers["with some indexes spoilt"] = historyIn(t, tracks)

		live, splitter := &recording.Memory{Readings: 5}, recording.Splitter{}
		screen := NewWatch(live, options.Limits)
		for _, reading := range readings {
			for _, e := range splitter.Split(reading) {
				live.Add(e)
			}
			labtest.Check(t, screen.CatchUp(t.Context()))
		}
		answers["on a screen"], _ = screen.History(t.Context(), options)
		for name, h := range answers {
			if got := wholeHistory(h); got != want {
				t.Fatalf("seed %d, %s:\n%s\n%+v\nbut in a report:\n%s\n%+v", seed, name, listed(h.Incidents), h.Gaps, listed(s.Incidents), s.Gaps)
			}
		}
		if strip := Gaps(memory.Marks(), nil); fmt.Sprint(strip) != fmt.Sprint(s.Gaps) {
			t.Fatalf("seed %d: the screen shades %v, and a report has %v", seed, strip, s.Gaps)
		}
		sameBlame(t, memory, random.IntN(len(readings)))
	}
	if incidents < 100 {
		t.Errorf("only %d incidents were compared", incidents)
	}
}

// sameBlame compares the screen's at one reading with that of a profile of the same readings.
func sameBlame(t *testing.T, memory *recording.Memory, at int) {
	marks := memory.Marks()[:at+1]
	watch := NewWatch(memory, options.Limits)
	now, err := watch.At(marks, Span{Blame: time.Minute})
	labtest.Check(t, err)
	var readings []*model.Snapshot
	chronic := timeline.ConditionOf(now.Snapshot, now.Recent, options.Limits) == timeline.Chronic
	for _, mark := range timeline.Recent(marks, time.Minute) {
		s, _ := memory.Reading(mark.Seq)
		if readings = append(readings, s); chronic && s.Stuck() {
			readings = nil
		}
	}
	profile, err := Of(t.Context(), inMemory(readings), options)
	screen, _ := json.Marshal(now.Blame)
	report, _ := json.Marshal(profile.Blame)
	if labtest.Check(t, err); string(screen) != string(report) {
		t.Fatalf("the screen blames\n%s\nand a profile\n%s", screen, report)
	}
}

func TestPruningChangesNoID(t *testing.T) {
	n := night().Stall(report, 3, 5).Quiet(25).Stall(checkout, 3, 30).Quiet(20).Stall(another, 3, 5).Quiet(20)
	tracks := inFiles(t, n.Readings, func(i int) bool { return i%50 == 0 })
	before := historyIn(t, tracks).Incidents
	tracks[0].Segments = tracks[0].Segments[1:]
	after := historyIn(t, tracks).Incidents
	if len(before) != 3 || len(after) != 2 || after[0].ID != before[1].ID || after[1].ID != "20260105T140341Z" || after[1].Number != 2 {
		t.Errorf("%s, and then %s", listed(before), listed(after))
	}
}

func TestRecurringFiltersAndNotes(t *testing.T) {
	n := night()
	for day := range 9 {
		n.Stall(sample.Hold{ID: strconv.Itoa(20 + day), Table: "stock", Since: n.Second}, 3, 5).Quiet(15).Skip(86_400).Quiet(2)
	}
	n.Stall(report, 30, 5).Contend("stock", 8)
	o, run := options, n.Readings[0].Server.Run
	o.Logbook.Notes = []model.Note{{Text: "just after", Run: run, About: sample.At(n.Second)}, {Text: "elsewhere", Run: model.Run{ID: "db2"}, About: sample.At(12)}}
	h, err := HistoryOf(t.Context(), inFiles(t, n.Readings, func(int) bool { return false }), o)
	labtest.Check(t, err)
	if recurring := h.Recurring(); len(recurring) != 1 || len(recurring[0]) != 9 || h.Incidents[8].Times != 7 {
		t.Errorf("%d causes recur, and the ninth incident is the %dth of its week", len(recurring), h.Incidents[8].Times)
	}
	if outage := h.Nearest(sample.At(n.Second)); outage.Root != report.ID || len(outage.Notes) != 1 || h.Incidents[0].Notes != nil {
		t.Errorf("the nearest is %s, with the notes %v", listed([]Incident{*outage}), outage.Notes)
	}
	for filter, want := range map[Filter]int{
		{Table: "ORDERS"}: 1, {Table: "shop.stock"}: 10, {Table: "tock"}: 0, {User: "app"}: 11, {User: "ap"}: 0, {Origin: "orders.py"}: 1, {Server: "db1"}: 11, {Server: "db"}: 0,
	} {
		if got := len(h.Only(filter).Incidents); got != want {
			t.Errorf("%+v picks %d, want %d", filter, got, want)
		}
	}
}

func TestAListedIncidentStaysListed(t *testing.T) {
	late := checkout
	late.Since = 5
	readings := night().Skip(4).Stall(late, 30, 2).Readings
	last := len(readings) - 1
	readings[last].TakenAt = readings[last-1].TakenAt.Add(300 * time.Millisecond)
	for i := range readings[last-1].Waits {
		readings[last-1].Waits[i].Age, readings[last].Waits[i].Age = model.Clocked(4), model.Clocked(4.3)
	}
	for _, soFar := range [][]*model.Snapshot{readings[:last], readings} {
		s, err := Of(t.Context(), inMemory(soFar), options)
		if labtest.Check(t, err); len(s.Incidents) != 1 {
			t.Errorf("after %d readings: %s", len(soFar), listed(s.Incidents))
		}
	}
}

func TestAKillAnswersOnlyForItsOwnTable(t *testing.T) {
	n, other := night().Stall(checkout, 3, 5).Stall(report, 2, 6).Quiet(20), night().Stall(report, 2, 5)
	for at := 10; at < 15; at++ {
		both, second := n.Readings[at], other.Readings[at]
		for _, w := range second.Waits {
			w.Waiter += "0"
			both.Waits = append(both.Waits, w)
		}
		both.Sessions = append(both.Sessions, *second.Session(report.ID))
	}
	o := options
	o.Logbook.Kills = []model.Kill{sample.Kill("11", 14)}
	s, err := Of(t.Context(), inMemory(n.Readings), o)
	if labtest.Check(t, err); listed(s.Incidents) != "pile-up 10-20 released, 11 held: true" {
		t.Error(listed(s.Incidents))
	}
}

func TestAKillWhoseCauseComesBackHasFailed(t *testing.T) {
	for n, want := range map[*sample.Night]bool{night().Stall(checkout, 3, 10).Quiet(40): false, night().Stall(checkout, 3, 10).Quiet(16).Stall(another, 3, 5).Quiet(5): true} {
		memory := inMemory(n.Readings)
		memory.Add(recording.Entry{Kill: new(sample.Kill("11", 19))})
		v, err := NewWatch(memory, options.Limits).LastFix(t.Context(), n.Readings[len(n.Readings)-1].TakenAt)
		if labtest.Check(t, err); v.Result != map[bool]timeline.Result{false: timeline.Held, true: timeline.StoodAgain}[want] {
			t.Errorf("the result is %d, and failed should be %t", v.Result, want)
		}
	}
}

func TestContentionElsewhereIsNoBuildUp(t *testing.T) {
	n := night().Contend("stock", 12).Stall(report, 3, 6).Contend("stock", 8).Quiet(20)
	for _, s := range n.Readings[22:28] {
		s.Queues = append(s.Queues, model.Queue{Handovers: 50, Served: 50, Joined: 50, Seconds: 5})
		s.Waits = append(s.Waits, model.Wait{Waiter: "90", Certainty: model.Sure, Blockers: []string{"91"}, Lock: model.Lock{Kind: model.KindRow, Object: "shop.stock"}, Age: model.Clocked(0.1), Queue: len(s.Queues)})
	}
	s, err := Of(t.Context(), inMemory(n.Readings), options)
	if labtest.Check(t, err); listed(s.Incidents) != "contention 9-35 subsided; pile-up 22-27 released" {
		t.Error(listed(s.Incidents))
	}
}
