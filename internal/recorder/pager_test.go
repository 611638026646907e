//go:build unix

package recorder

import (
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"locktop/internal/lab/sample"
	"locktop/internal/recording"
	"locktop/internal/study"
	"locktop/model"
)

func trackWith(command string, log *strings.Builder) *track {
	r := &Recorder{Limits: model.DefaultLimits(), OnIncident: command, Log: func(text string) { log.WriteString(text + "\n") }}
	memory := &recording.Memory{}
	return &track{Recorder: r, memory: memory, watch: study.NewWatch(memory, r.Limits)}
}

func TestPagesAreLimitedAndPaired(t *testing.T) {
	var log strings.Builder
	events := filepath.Join(t.TempDir(), "events")
	t.Setenv("MYSQL_PWD", "hunter2")
	track := trackWith(`echo "$LOCKTOP_EVENT$MYSQL_PWD$*" >>`+events, &log)
	p := track.startPager()
	p.begun = sample.Start
	n := new(sample.Night).Quiet(5)
	for id := range mostPages + 3 {
		n.Stall(sample.Hold{ID: strconv.Itoa(id + 1), Table: "stock", Since: n.Second}, 3, 5).Quiet(15)
	}
	for _, s := range n.Readings {
		track.memory.Add(recording.Entry{Mark: new(s.Mark()), Reading: s})
		p.look(t.Context())
	}
	close(p.pages)
	<-p.done
	if text, _ := os.ReadFile(events); string(text) != strings.Repeat("start\nend\n", mostPages) || strings.Count(log.String(), "is not run") != 3 {
		t.Errorf("%s\n%s", text, log.String())
	}
}

func TestACommandIsEndedWithItsChildren(t *testing.T) {
	dir := t.TempDir()
	p := &pager{track: trackWith("(touch "+dir+"/began; sleep 0.5; touch "+dir+"/survived) & wait", &strings.Builder{})}
	ctx, stop := context.WithCancel(t.Context())
	go func() {
		for _, err := os.Stat(dir + "/began"); err != nil; _, err = os.Stat(dir + "/began") {
			time.Sleep(time.Millisecond)
		}
		stop()
	}()
	err := p.run(ctx, page{"start", model.Incident{}})
	time.Sleep(time.Second)
	if _, absent := os.Stat(dir + "/survived"); err == nil || absent == nil {
		t.Errorf("it ended with %v, and its child went on: %t", err, absent == nil)
	}
}
