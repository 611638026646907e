package recorder

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/model"
)

const (
	commandLimit = 20 * time.Second
	// A server pages for at most so many incidents in that time. One that is still open then gets its turn later.
	mostPages, pagePeriod = 6, 10 * time.Minute
)

// pager runs the command for one server's incidents, one run at a time and beside the recording.
type pager struct {
	*track
	// paged has the ids of the open incidents whose start has been told, and passed those that have met the rate limit.
	paged, passed map[string]bool
	starts        []time.Time
	begun         time.Time
	pages         chan page
	done          chan struct{}
	// abandon ends the runs that are left when the recorder stops.
	abandon context.CancelFunc
}

type page struct {
	event    string
	incident model.Incident
}

// startPager returns nil where there is no command.
func (t *track) startPager() *pager {
	if t.OnIncident == "" {
		return nil
	}
	ctx, abandon := context.WithCancel(context.Background())
	p := &pager{track: t, paged: map[string]bool{}, passed: map[string]bool{}, begun: time.Now(), pages: make(chan page, 4*mostPages), done: make(chan struct{}), abandon: abandon}
	go func() {
		defer close(p.done)
		for next := range p.pages {
			if err := p.run(ctx, next); err != nil {
				t.say(fmt.Sprintf("--on-incident failed for the %s of %s: %v", next.event, next.incident.ID, err))
			}
		}
	}()
	return p
}

func (p *pager) look(ctx context.Context) {
	if p == nil {
		return
	}
	ended, open, _ := p.watch.News(ctx) // that fails only as the recorder stops
	for _, i := range ended {
		p.end(i)
	}
	for _, i := range open {
		if i.Ending == model.Ongoing {
			p.start(i)
		}
	}
}

func (p *pager) start(i model.Incident) {
	p.starts = slices.DeleteFunc(p.starts, func(then time.Time) bool { return time.Since(then) > pagePeriod })
	switch {
	case p.paged[i.ID]:
	case len(p.starts) < mostPages:
		p.paged[i.ID], p.starts = true, append(p.starts, time.Now())
		p.send(page{"start", i})
	case !p.passed[i.ID]:
		p.passed[i.ID] = true
		p.say(fmt.Sprintf("--on-incident is not run for %s: it has been for %d incidents in ten minutes", i.ID, mostPages))
	}
}

func (p *pager) end(i model.Incident) {
	inherited := i.From.Before(p.begun) && !p.passed[i.ID] // an earlier recorder may have told of its start
	if !inherited {
		p.start(i)
	}
	if p.paged[i.ID] || inherited {
		p.send(page{"end", i})
	}
	delete(p.paged, i.ID)
	delete(p.passed, i.ID)
}

func (p *pager) send(next page) {
	select {
	case p.pages <- next:
	default:
		p.say("--on-incident is not run for the " + next.event + " of " + next.incident.ID + ": earlier runs have yet to end")
	}
}

// stop tells of the incidents that had only to be seen to stay away, and gives the runs a few seconds.
func (p *pager) stop() {
	if p == nil {
		return
	}
	_, open, _ := p.watch.News(context.Background())
	for _, i := range open {
		if i.Ending != model.Ongoing && p.paged[i.ID] {
			p.end(i)
		}
	}
	close(p.pages)
	const patience = 3 * time.Second
	defer time.AfterFunc(patience, p.abandon).Stop()
	<-p.done
	p.abandon()
}

func (p *pager) run(ctx context.Context, next page) error {
	options := study.Options{Limits: p.Limits, Mask: p.Redact}
	if p.store != nil {
		options.Logbook = recording.LogbookOf(p.store.Dir).About(next.incident.Server.Run)
	}
	ctx, stop := context.WithTimeoutCause(ctx, commandLimit, errors.New("it was ended after "+commandLimit.String()))
	defer stop()
	cmd := exec.CommandContext(ctx, "sh", "-c", p.OnIncident)
	cmd.Stdin = bytes.NewReader(report.EventJSON(next.event, study.Analyse(next.incident, p.Name, options)))
	cmd.Stdout, cmd.Stderr, cmd.WaitDelay = os.Stderr, os.Stderr, time.Second
	cmd.Env = slices.DeleteFunc(os.Environ(), func(variable string) bool { return strings.HasPrefix(variable, "MYSQL_PWD=") })
	cmd.Env = append(cmd.Env, "LOCKTOP_EVENT="+next.event)
	endWithItsChildren(cmd)
	if err := cmd.Run(); ctx.Err() == nil {
		return err
	}
	return context.Cause(ctx)
}
