// Package recorder records one server or a fleet with no screen, keeps their gauges, and pages.
package recorder

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"sync"
	"time"

	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/internal/redact"
	"locktop/internal/server"
	"locktop/internal/study"
	"locktop/internal/words"
	"locktop/model"
	"locktop/source"
)

// Recorder runs once. Each server has a goroutine of its own, so that none holds up another.
type Recorder struct {
	// Duration is 0 for as long as the context lasts.
	Interval, Duration time.Duration
	Limits             model.Limits
	Redact             redact.Level
	// Textfile is the path of the gauges, and OnIncident the command that pages. Either may be empty.
	Textfile, OnIncident string
	Log                  func(string)

	store   *recording.Store
	gauges  *gauges
	running sync.WaitGroup

	mu     sync.Mutex
	tracks []*track
}

// Server is one to record. It has a name only in a fleet.
type Server struct {
	Name string
	Live *server.Server
	// Replicas, if it is set, lists more to record. The problem says why some may be missing.
	Replicas func(context.Context) (replicas []Server, problem string)
}

// track is one server's recording.
type track struct {
	Server
	*Recorder
	file   monitor.File
	memory *recording.Memory
	watch  *study.Watch
	// readings counts those that have reached the disk, since the file was deleted if it was.
	readings int
	deleted  bool
	failure  error
}

// ToFile ends at the file's first failure.
func (r *Recorder) ToFile(ctx context.Context, live *server.Server, file *recording.Writer) error {
	return r.run(ctx, func(ctx context.Context) {
		t := r.newTrack(Server{Live: live})
		t.file, file.BegunAgain = file, t.begunAgain
		r.running.Go(func() { t.record(ctx) })
	})
}

// ToFolder tells of the folder's failures, like a server's, once each, and goes on.
func (r *Recorder) ToFolder(ctx context.Context, store *recording.Store, servers []Server) error {
	r.store = store
	return r.run(ctx, func(ctx context.Context) { r.add(ctx, servers) })
}

func (r *Recorder) run(ctx context.Context, start func(context.Context)) (failure error) {
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	if r.Duration > 0 {
		defer time.AfterFunc(r.Duration, stop).Stop()
	}
	r.gauges = keepGauges(r.Textfile, r.Interval, r.log)
	start(ctx)
	r.running.Wait()
	r.gauges.stop()
	readings, since := 0, ""
	for _, t := range r.tracks {
		if readings, failure = readings+t.readings, errors.Join(failure, t.failure); t.deleted {
			since = " since the file was lost"
		}
	}
	r.Log("recorded " + words.Count(readings, "reading") + since)
	return failure
}

func (r *Recorder) log(text string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.Log(time.Now().Format(time.DateTime) + " " + text)
}

const mostServers = 500

// newTrack returns nil for a server that is being recorded already.
func (r *Recorder) newTrack(s Server) *track {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(r.tracks) == mostServers || slices.ContainsFunc(r.tracks, func(t *track) bool { return t.Live.Address() == s.Live.Address() }) {
		return nil
	}
	// Enough for the contention of one scrape, or of a slow job's period.
	t := &track{Server: s, Recorder: r, memory: &recording.Memory{Readings: 120, LatestOnly: true}}
	t.watch, r.tracks = study.NewWatch(t.memory, r.Limits), append(r.tracks, t)
	r.gauges.expect(s.Name)
	return t
}

func (r *Recorder) add(ctx context.Context, servers []Server) {
	var starts []func()
	for _, s := range servers {
		if t := r.newTrack(s); t != nil {
			folder := r.store.Folder(s.Name)
			starts = append(starts, func() { t.recordTo(ctx, folder) })
		}
	}
	// Each has its part of the size before any begins.
	for _, start := range starts {
		r.running.Go(start)
	}
}

func (t *track) recordTo(ctx context.Context, folder *recording.Folder) {
	defer t.Live.Close()
	earlier := folder.Resume()
	if t.OnIncident != "" {
		_ = t.watch.Resume(ctx, earlier) // without that, an incident that is still open is paged anew
	}
	// Indexes are made in turn, since each goes on from the one before. A reader makes one that is missing.
	finished := make(chan recording.Segment, 100)
	defer close(finished)
	t.running.Go(func() {
		for segment := range finished {
			earlier = append(earlier, segment)
			_ = study.Index(context.WithoutCancel(ctx), earlier, t.Limits)
			earlier = []recording.Segment{segment}
		}
	})
	t.file, folder.BegunAgain = folder, t.begunAgain
	folder.Finished = func(segment recording.Segment) {
		select {
		case finished <- segment:
		default:
		}
	}
	t.record(ctx)
	t.failure = folder.Close()
}

func (t *track) begunAgain() {
	t.readings, t.deleted = 0, true
	t.say("the file was deleted or moved, so it begins again, with a gap")
}

func (t *track) say(text string) {
	if t.Name != "" {
		text = t.Name + ": " + text
	}
	t.log(text)
}

// replicasEvery lets a replica that joins later be recorded too.
const replicasEvery = time.Minute

func (t *track) record(ctx context.Context) {
	polling, stop := context.WithCancel(ctx)
	defer stop()
	var pager *pager
	if t.OnIncident != "" {
		outbox := openOutbox(t.runCommand, t.say)
		defer outbox.close()
		pager = t.newPager(outbox.add)
		defer pager.stop()
	}
	options := monitor.Options{Interval: t.Interval, Redact: t.Redact, File: t.file, Unattended: t.Name != ""}
	if t.Textfile != "" || t.OnIncident != "" {
		options.Memory = t.memory
	}
	var lastTrouble, lastProblem string
	var askedAt time.Time
	monitor.New(t.Live, options).Run(polling, func(status source.Status) {
		if status.Warning != "" && t.store == nil {
			t.failure = errors.New(status.Warning)
			stop()
			return
		}
		t.gauges.set(t.Name, t.metrics(status), status.Next)
		pager.look(ctx)
		trouble := status.Warning
		if status.Err != nil {
			trouble = strings.TrimPrefix(trouble+"; reconnecting: "+status.Err.Error(), "; ")
		} else if status.Warning == "" {
			t.readings++
		}
		if trouble != lastTrouble {
			t.say(cmp.Or(trouble, "reconnected, and recording"))
		}
		lastTrouble = trouble
		if t.Replicas != nil && status.Err == nil && time.Since(askedAt) > replicasEvery {
			replicas, problem := t.Replicas(ctx)
			if t.add(ctx, replicas); problem != lastProblem && problem != "" {
				t.log(problem)
			}
			askedAt, lastProblem = time.Now(), problem
		}
	})
}
