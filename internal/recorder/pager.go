package recorder

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"locktop/internal/recording"
	"locktop/internal/report"
	"locktop/internal/study"
	"locktop/internal/timeline"
)

// After so many incidents in that time, a server pages only for a worse one.
const maxPages, pagePeriod = 6, 10 * time.Minute

// pager decides which of one server's incidents are told, and when.
type pager struct {
	*track
	send  func(page)
	begun time.Time
	// recent are the incidents whose start was told in the last pagePeriod.
	recent []pagedIncident
	// paged has the ids of the open incidents whose start has been told, and held those that the limit has met.
	paged, held map[string]bool
	// untold are the incidents that ended while they were held back, the first of them at untoldSince.
	untold      []timeline.Incident
	untoldSince time.Time
}

type pagedIncident struct {
	at   time.Time
	id   string
	size size
}

// size is how bad an incident is, in the whole numbers that a page gives.
type size struct {
	waiters, deadlocks, longestWait, timeLost float64
	// isOutage is set past the limits at which a check is critical.
	isOutage bool
}

func (p *pager) sizeOf(i timeline.Incident) size {
	return size{
		waiters: float64(i.MostWaiters), deadlocks: float64(i.Deadlocks), longestWait: math.Round(i.Longest), timeLost: math.Round(i.Waited),
		isOutage: i.MostWaiters > p.Limits.MostWaiters(i.Server.Flavor) || i.Longest > p.Limits.Wait.Seconds(),
	}
}

func (s size) noWorseThan(other size) bool {
	return s.waiters <= other.waiters && s.deadlocks <= other.deadlocks && s.longestWait <= other.longestWait && s.timeLost <= other.timeLost
}

func (t *track) newPager(send func(page)) *pager {
	return &pager{track: t, send: send, begun: time.Now(), paged: map[string]bool{}, held: map[string]bool{}}
}

// look does nothing on a nil pager, which is that of a recorder with no command.
func (p *pager) look(ctx context.Context) {
	if p == nil {
		return
	}
	ended, open, _ := p.watch.News(ctx) // that fails only as the recorder stops
	for _, i := range ended {
		p.end(i)
	}
	for _, i := range open {
		if i.Ending == timeline.Ongoing {
			p.start(i)
		}
	}
	if time.Since(p.untoldSince) >= pagePeriod {
		p.tellUntold()
	}
}

// start is called again at each reading, so an incident that was held back is paged once it has grown.
func (p *pager) start(i timeline.Incident) {
	p.recent = slices.DeleteFunc(p.recent, func(told pagedIncident) bool { return time.Since(told.at) > pagePeriod })
	switch size := p.sizeOf(i); {
	case p.paged[i.ID]:
		if at := slices.IndexFunc(p.recent, func(told pagedIncident) bool { return told.id == i.ID }); at >= 0 {
			p.recent[at].size = size
		}
	case !p.holdsBack(size):
		p.paged[i.ID] = true
		p.recent = append(p.recent, pagedIncident{time.Now(), i.ID, size})
		p.tell(report.Started, i)
	case !p.held[i.ID]:
		p.held[i.ID] = true
		p.say(fmt.Sprintf("--on-incident is held back for %s, unless it grows: %d were paged in ten minutes, and it is no worse", i.ID, maxPages))
	}
}

// holdsBack counts only outages against an outage, so that small incidents cannot use up its pages.
func (p *pager) holdsBack(s size) bool {
	count, matched := 0, false
	for _, told := range p.recent {
		if told.size.isOutage || !s.isOutage {
			count++
			matched = matched || s.noWorseThan(told.size)
		}
	}
	return count >= maxPages && matched
}

func (p *pager) end(i timeline.Incident) {
	inherited := i.From.Before(p.begun) && !p.held[i.ID] // an earlier recorder may have told of its start
	if !inherited {
		p.start(i)
	}
	if p.paged[i.ID] || inherited {
		p.tell(report.Ended, i)
	} else {
		if p.untold == nil {
			p.untoldSince = time.Now()
		}
		p.untold = append(p.untold, i)
	}
	delete(p.paged, i.ID)
	delete(p.held, i.ID)
}

func (p *pager) tell(event report.Event, i timeline.Incident) {
	p.send(page{event: event, id: i.ID, input: func() []byte { return report.EventJSON(event, p.analyse(i)) }})
}

func (p *pager) tellUntold() {
	untold := p.untold
	if p.untold = nil; untold == nil {
		return
	}
	p.send(page{event: report.HeldBack, id: untold[0].ID, input: func() []byte {
		var incidents []study.Incident
		for _, i := range untold {
			incidents = append(incidents, p.analyse(i))
		}
		return report.HeldBackJSON(incidents)
	}})
}

func (p *pager) analyse(i timeline.Incident) study.Incident {
	options := study.Options{Limits: p.Limits, Mask: p.Redact}
	if p.store != nil {
		options.Logbook = recording.LogbookOf(p.store.Dir).About(i.Server.Run)
	}
	return study.Analyse(i, p.Name, options)
}

// stop tells of the incidents that had only to be seen to stay away, and of all that were held back.
func (p *pager) stop() {
	_, open, _ := p.watch.News(context.Background())
	for _, i := range open {
		switch {
		case i.Ending != timeline.Ongoing && p.paged[i.ID]:
			p.end(i)
		case p.held[i.ID] && !p.paged[i.ID]:
			p.untold = append(p.untold, i)
		}
	}
	p.tellUntold()
}
