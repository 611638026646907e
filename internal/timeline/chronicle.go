// Package timeline adds readings up: to a condition, to the blame, and to incidents.
package timeline

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"strconv"
	"time"

	"locktop/internal/diagnose"
	"locktop/model"
)

// Chronicle finds the incidents among readings that it is given in order. It alone says where one begins and ends.
type Chronicle struct {
	Limits model.Limits
	// Kills are those that were made while it was being recorded.
	Kills []model.Kill
	// Found is called as each incident ends.
	Found func(Incident)

	memory chronicleMemory
}

// chronicleMemory is all that the next reading depends on.
type chronicleMemory struct {
	Recent []model.Mark
	Server model.Server
	Open   []*spell
}

// MarshalBinary saves the chronicle's place, so that another of the same release can go on from there.
func (c *Chronicle) MarshalBinary() ([]byte, error) { return json.Marshal(c.memory) }

// UnmarshalBinary goes on from a saved place.
func (c *Chronicle) UnmarshalBinary(saved []byte) error {
	c.memory = chronicleMemory{}
	return json.Unmarshal(saved, &c.memory)
}

// RecentWindow is how far back a condition looks.
const RecentWindow = 3 * time.Second

// NeedsSnapshot reports whether Add must be given the next mark's reading.
func (c *Chronicle) NeedsSnapshot(mark model.Mark) bool {
	m := &c.memory
	if len(m.Open) > 0 || len(m.Recent) == 0 || mark.Waiters > 0 || mark.Sampled != nil || !mark.Run.Same(m.Server.Run) {
		return true
	}
	return model.Grow([]model.Mark{m.Recent[len(m.Recent)-1], mark}).Deadlocks.Amount > 0
}

// step is one reading, with what has changed since the one before.
type step struct {
	model.Mark
	before model.Mark
	// snapshot is empty where it was not given.
	snapshot  *model.Snapshot
	growth    model.Growth
	waited    float64
	condition Condition
	graph     *diagnose.Graph
}

// sawNothing is also true of the mark that stands for a gap.
func sawNothing(m model.Mark) bool { return m.Blind && m.Waiters == 0 }

func (s *step) followsGap() bool {
	return sawNothing(s.before) || s.At.Sub(s.before.At).Seconds() > longestStep
}

// sinceSeen is the time since the reading before, unless a gap lies between.
func (s *step) sinceSeen() time.Duration {
	if s.followsGap() {
		return 0
	}
	return s.At.Sub(s.before.At)
}

func (s *step) isPileUp() bool { return s.condition == Blocked || s.condition == Draining }

func (s *step) longest() (seconds float64) {
	for _, w := range s.snapshot.Waits {
		seconds = max(seconds, w.Age.About())
	}
	return seconds
}

// Add takes the next reading. The snapshot may be nil unless NeedsSnapshot wants it. A blind mark stands for a gap.
func (c *Chronicle) Add(mark model.Mark, snapshot *model.Snapshot) {
	s := c.stepTo(mark, snapshot)
	c.interrupt(s)
	var taken []*spell
	if !sawNothing(mark) {
		taken = append(taken, c.takeWaiting(s))
	}
	taken = append(taken, c.takeDeadlocks(s))
	for _, open := range c.memory.Open {
		switch {
		case slices.Contains(taken, open):
		case open.Trouble == DeadlockBurst && mark.Counters.Deadlocks != nil, !sawNothing(mark):
			open.pause(s)
		}
		open.Credit(s.snapshot.Kills)
	}
	c.end(func(open *spell) bool { return open.Over })
}

func (c *Chronicle) stepTo(mark model.Mark, snapshot *model.Snapshot) *step {
	m := &c.memory
	mark.Stuck = snapshot != nil && snapshot.Stuck() // which the first format's marks do not say
	s := &step{Mark: mark, before: mark, snapshot: cmp.Or(snapshot, &model.Snapshot{TakenAt: mark.At})}
	if len(m.Recent) > 0 {
		s.before = m.Recent[len(m.Recent)-1]
	}
	if snapshot != nil {
		m.Server = snapshot.Server
	}
	if s.followsGap() || mark.At.Before(s.before.At) {
		m.Recent = nil
	} else {
		pair := []model.Mark{s.before, mark}
		s.waited = Contend(pair).Waited()
	}
	m.Recent = Recent(append(m.Recent, mark), lookBack)
	s.growth = model.Grow([]model.Mark{s.before, mark})
	if mark.Waiters > 0 || s.waited > 0 {
		s.condition = ConditionOf(s.snapshot, Contend(Lately(m.Recent)), c.Limits)
	}
	return s
}

// interrupt ends what a restart or a step of the clock has cut off. After a gap, an incident may yet go on.
func (c *Chronicle) interrupt(s *step) {
	restarted, steppedBack := !s.Run.Same(s.before.Run), s.At.Before(s.before.At)
	for _, open := range c.memory.Open {
		counted := open.Trouble == DeadlockBurst && s.Counters.Deadlocks != nil
		unseen := sawNothing(s.Mark) && !counted || s.At.Sub(s.before.At).Seconds() > longestStep
		if open.Ending == Ongoing && (restarted || steppedBack || unseen) {
			open.Ending = NotSeen
		}
		if open.Ending == NotSeen && restarted && s.At.Sub(open.Until) <= rootPatience {
			open.Ending = Restarted
		}
	}
	c.end(func(*spell) bool { return restarted || steppedBack })
}

func (c *Chronicle) find(match func(*spell) bool) *spell {
	for _, open := range slices.Backward(c.memory.Open) {
		if match(open) {
			return open
		}
	}
	return nil
}

// takeWaiting gives the reading's waiting to one spell, which it returns, or to none.
func (c *Chronicle) takeWaiting(s *step) *spell {
	pileUp := c.find(func(open *spell) bool { return open.Trouble == PileUp })
	if len(s.snapshot.Waits) > 0 && (pileUp != nil || s.isPileUp()) {
		s.graph = diagnose.Analyze(s.snapshot, c.Limits)
	}
	owner := c.find(func(open *spell) bool { return open.Trouble == PileUp && open.claims(s) })
	if owner == nil && s.isPileUp() {
		owner = c.beginPileUp(s)
	}
	contention := c.find(func(open *spell) bool { return open.Trouble == Contended })
	switch {
	case owner != nil && contention != nil: // which the pile-up only hides
		contention.Hidden = s.At
	case owner != nil, s.condition != Chronic:
	case contention != nil && contention.mayGoOn(s):
		owner = contention
	default:
		owner = c.begin(Contended, s.At)
	}
	if owner != nil {
		owner.takeWaiting(s)
	}
	return owner
}

// longestBuildUp is the contention that still counts as the start of the pile-up that follows it.
const longestBuildUp = 30 * time.Second

func (c *Chronicle) beginPileUp(s *step) *spell {
	buildUp := c.find(func(open *spell) bool {
		leadsUp := open.Ending != NotSeen && s.At.Sub(open.From) <= longestBuildUp && s.At.Sub(open.Until) <= RecentWindow
		return open.Trouble == Contended && leadsUp && open.concerns(s.snapshot)
	})
	if buildUp != nil {
		buildUp.Trouble, buildUp.Sums = PileUp, sums{}
		return buildUp
	}
	// The readings in which its oldest wait was still brief belong to it.
	marks := c.memory.Recent
	began := s.At.Add(-time.Duration(max(s.longest(), model.StuckSeconds)*float64(time.Second)) - time.Second)
	if earlier := c.find(func(open *spell) bool { return open.Trouble == PileUp && open.Until.After(began) }); earlier != nil {
		began = earlier.Until
	}
	first := len(marks) - 1
	for first > 0 && marks[first-1].Waiters > 0 && marks[first-1].At.After(began) {
		first--
	}
	pileUp := c.begin(PileUp, marks[first].At)
	// It began with its oldest wait, but not before a reading in which nobody waited.
	pileUp.Lead = max(pileUp.From.Sub(s.At)+time.Duration(s.longest()*float64(time.Second)), 0)
	if first > 0 {
		pileUp.Lead = min(pileUp.Lead, pileUp.From.Sub(marks[first-1].At))
	}
	if counted := c.find(func(open *spell) bool { return open.Trouble == Contended && !open.Until.Before(pileUp.From) }); counted == nil {
		pileUp.Waited = Contend(marks[max(first-1, 0) : len(marks)-1]).Waited()
	}
	if len(marks) == 1 { // no reading saw it begin, so only the waits' ages tell what it has cost
		for _, w := range s.snapshot.Waits {
			pileUp.Waited += w.Age.About()
		}
	}
	return pileUp
}

func (c *Chronicle) takeDeadlocks(s *step) *spell {
	fresh := slices.DeleteFunc(slices.Clone(s.snapshot.Deadlocks), func(d model.Deadlock) bool {
		const lateBy = 15 * time.Second // a costly status text is read only now and then
		return s.At.Equal(s.before.At) || !d.At.IsZero() && s.before.At.Sub(d.At) > lateBy
	})
	burst := c.find(func(open *spell) bool { return open.Trouble == DeadlockBurst && open.mayGoOn(s) })
	if burst != nil {
		burst.catch(fresh)
	}
	// A gap hides when the counter grew.
	if s.growth.Deadlocks.Amount == 0 || s.followsGap() && !s.before.Blind {
		return nil
	}
	if burst == nil {
		burst = c.begin(DeadlockBurst, s.At)
		burst.catch(fresh)
	}
	burst.take(s)
	return burst
}

func (c *Chronicle) begin(trouble Trouble, from time.Time) *spell {
	m := &c.memory
	id := from.UTC().Format("20060102T150405Z")
	taken := func(open *spell) bool { return open.ID == id }
	for n, plain := 2, id; slices.ContainsFunc(m.Open, taken); n++ {
		id = plain + "-" + strconv.Itoa(n)
	}
	m.Open = append(m.Open, &spell{Incident: Incident{ID: id, Server: m.Server, Trouble: trouble, From: from}})
	return m.Open[len(m.Open)-1]
}

func (c *Chronicle) end(isOver func(*spell) bool) {
	c.memory.Open = slices.DeleteFunc(c.memory.Open, func(open *spell) bool {
		if !isOver(open) {
			return false
		}
		if incident, counts := c.incidentOf(open); counts {
			c.Found(incident)
		}
		return true
	})
}

// Open lists the incidents that may yet go on, as they stand.
func (c *Chronicle) Open() (incidents []Incident) {
	for _, open := range c.memory.Open {
		if incident, counts := c.incidentOf(open); counts {
			incidents = append(incidents, incident)
		}
	}
	return incidents
}

// Close reports the incidents that have not been seen to end.
func (c *Chronicle) Close() { c.end(func(*spell) bool { return true }) }

// incidentOf shares nothing that the spell will change. It also reports whether a person would call that an incident.
func (c *Chronicle) incidentOf(open *spell) (Incident, bool) {
	const fewestDeadlocks, shortestSpell = 3, 2 * time.Second
	i := open.Incident
	i.From = i.From.Add(-open.Lead)
	i.Stalls, i.Shapes = slices.Clone(i.Stalls), slices.Clone(i.Shapes)
	slices.SortStableFunc(i.Shapes, func(a, b DeadlockShape) int { return cmp.Compare(b.Caught, a.Caught) })
	i.Credit(c.Kills)
	switch length := i.Until.Sub(i.From); i.Trouble {
	case PileUp:
		// Samples and counters each estimate it, but no more can have been lost than this.
		i.Waited = min(i.Waited, float64(i.MostWaiters)*i.Length().About())
		if i.Ending == Killed { // however soon that was
			return i, true
		}
		grave := open.PeakStuck || i.Longest >= model.StuckSeconds || i.MostWaiters > c.Limits.MostWaiters(i.Server.Flavor)
		return i, grave && i.Waited > 0 && (length-open.Lead >= time.Second/2 || length.Seconds() >= model.StuckSeconds)
	case Contended:
		i.Blame = open.Sums.blame(0)
		// The server counts waits that fall between the readings, and at least the average number waited at once.
		i.MostWaiters = max(i.MostWaiters, 1, int(math.Round(i.Waited/max(i.Length().About(), shortestSpell.Seconds()))))
		return i, length-open.Lead >= shortestSpell && i.Waited > 0
	}
	return i, i.Deadlocks >= fewestDeadlocks
}
