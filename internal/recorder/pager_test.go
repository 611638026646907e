//go:build unix

package recorder

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/model"
)

type told struct {
	Event, Root, Summary string
	HeldBack             []struct{ Root string } `json:"held_back"`
}

// pagesOf plays a night in its own time, and then stops the recorder.
func pagesOf(t *testing.T, n *sample.Night) (pages []told) {
	synctest.Test(t, func(t *testing.T) {
		time.Sleep(time.Until(sample.Start))
		r, memory := &Recorder{Limits: model.DefaultLimits(), Log: func(string) {}}, &recording.Memory{}
		p := (&track{Recorder: r, memory: memory, watch: study.NewWatch(memory, r.Limits)}).newPager(func(next page) {
			var one told
			labtest.Check(t, json.Unmarshal(next.input(), &one))
			pages = append(pages, one)
		})
		for _, s := range n.Readings {
			time.Sleep(time.Until(s.TakenAt))
			memory.Add(recording.Entry{Mark: new(s.Mark()), Reading: s})
			p.look(t.Context())
		}
		p.stop()
	})
	return pages
}

// stalls adds some of one size, whose roots are numbered from the first.
func stalls(n *sample.Night, first, count, waiters, seconds int) *sample.Night {
	for id := range count {
		n.Stall(sample.Hold{ID: strconv.Itoa(first + id), Table: "stock", Since: n.Second}, waiters, seconds).Quiet(15)
	}
	return n
}

func TestWhichIncidentsArePaged(t *testing.T) {
	blips := func(count int) *sample.Night { return stalls(new(sample.Night).Quiet(5), 1, count, 1, 5) }
	outage := func() *sample.Night { return stalls(new(sample.Night).Quiet(5), 1, 1, 100, 45) }
	for name, c := range map[string]struct {
		night *sample.Night
		// want has the roots of the pages after the first six incidents'.
		want string
	}{
		"more of the same":             {blips(9), "held-back 7 8 9"},
		"an outage after six blips":    {stalls(blips(6), 7, 1, 100, 45), "start 7, end 7"},
		"one that grows":               {stalls(blips(7), 8, 1, 1, 8), "start 8, end 8, held-back 7"},
		"a smaller outage after blips": {stalls(stalls(outage(), 2, 5, 1, 5), 7, 1, 50, 20), "start 7, end 7"},
		"a storm of outages":           {stalls(outage(), 2, 7, 20, 5), "held-back 7 8"},
		"ten minutes later":            {stalls(blips(7).Quiet(601), 8, 1, 1, 5), "held-back 7, start 8, end 8"},
		"still open at the stop":       {blips(6).Stall(sample.Hold{ID: "7", Table: "stock"}, 1, 4), "held-back 7"},
	} {
		var got []string
		for _, p := range pagesOf(t, c.night) {
			if p.HeldBack == nil {
				got = append(got, p.Event+" "+p.Root)
				continue
			}
			got = append(got, p.Event+" "+strings.NewReplacer("[", "", "]", "", "{", "", "}", "").Replace(fmt.Sprint(p.HeldBack)))
			labtest.Contains(t, p.Summary, fmt.Sprintf("No page was sent for %d more incident", len(p.HeldBack)), "blocked by")
		}
		want := ""
		for id := 1; id <= maxPages; id++ {
			want += fmt.Sprintf("start %d, end %[1]d, ", id)
		}
		if strings.Join(got, ", ") != want+c.want {
			t.Errorf("%s: %q", name, got)
		}
	}
}

func TestAFailedPageIsTriedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var tries []string
		failures := map[string]int{"start a": 2, "start hopeless": 1000}
		o := openOutbox(func(_ context.Context, p page) error {
			name := string(p.event) + " " + p.id
			tries = append(tries, name)
			if failures[name]--; failures[name] >= 0 {
				return errors.New("no route")
			}
			return nil
		}, func(string) {})
		o.add(page{event: report.Started, id: "a"})
		o.add(page{event: report.Ended, id: "a"})
		o.add(page{event: report.Started, id: "b"})
		time.Sleep(time.Hour)
		o.add(page{event: report.Started, id: "hopeless"})
		time.Sleep(time.Hour)
		o.close()
		want := append([]string{"start a", "start b", "start a", "start a", "end a"}, slices.Repeat([]string{"start hopeless"}, 5)...)
		if !slices.Equal(tries, want) {
			t.Errorf("%q", tries)
		}
	})
}

func noInput() []byte { return nil }

func TestTheCommandGetsTheEventAndNoPassword(t *testing.T) {
	events := filepath.Join(t.TempDir(), "events")
	t.Setenv("MYSQL_PWD", "hunter2")
	r := &Recorder{OnIncident: `echo "$LOCKTOP_EVENT$MYSQL_PWD$*" >` + events}
	labtest.Check(t, r.runCommand(t.Context(), page{event: report.Started, input: noInput}))
	if text, _ := os.ReadFile(events); string(text) != "start\n" {
		t.Errorf("%q", text)
	}
}

func TestACommandIsEndedWithItsChildren(t *testing.T) {
	dir := t.TempDir()
	r := &Recorder{OnIncident: "(touch " + dir + "/began; sleep 0.5; touch " + dir + "/survived) & wait"}
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		for _, err := os.Stat(dir + "/began"); err != nil; _, err = os.Stat(dir + "/began") {
			time.Sleep(time.Millisecond)
		}
		stop()
	}()
	err := r.runCommand(ctx, page{event: report.Started, input: noInput})
	time.Sleep(time.Second)
	if _, absent := os.Stat(dir + "/survived"); err == nil || absent == nil {
		t.Errorf("it ended with %v, and its child went on: %t", err, absent == nil)
	}
}
