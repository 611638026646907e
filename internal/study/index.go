package study

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"locktop/internal/recording"
	"locktop/model"
)

// Beside each of a recorder's files is an index of two lines: what the reducer found in the
// file, and where it stood at the end. So it goes on from file to file as if they were one.

// indexVersion changes with the rules for incidents and gaps.
const indexVersion = 10

// index is the first line. It is stale unless its Key is the file's, and the file before ends where it Begins.
type index struct {
	Key          string
	Begins, Ends [sha256.Size]byte
	Found        found
}

// standing is the second line.
type standing struct {
	Chronicle []byte
	Cadence   cadence
}

func (r *reducer) save() []byte {
	saved, _ := r.chronicle.MarshalBinary() // the model holds nothing that cannot be encoded
	text, _ := json.Marshal(standing{saved, r.cadence})
	return text
}

func (r *reducer) restore(text []byte) error {
	var s standing
	if err := json.Unmarshal(text, &s); err != nil {
		return err
	}
	r.cadence = s.Cadence
	return r.chronicle.UnmarshalBinary(s.Chronicle)
}

// readSegment shows a file's timeline to a function. One that cannot be opened is damage, unless it was named by itself.
func readSegment(segment recording.Segment, read func(*recording.Reader) error) (damage, err error) {
	file := recording.Join(segment)
	defer file.Close()
	reader, err := recording.Open(file)
	switch {
	case err == nil:
		return cmp.Or(file.Denied(), reader.Damage()), read(reader)
	case !segment.Start.IsZero():
		return fmt.Errorf("%s is left out: %w", segment.Path, err), nil
	}
	return nil, fmt.Errorf("cannot open %s: %w", segment.Path, err)
}

// Each adds the segments one at a time.
func (s *Study) Each(ctx context.Context, segments []recording.Segment) (damage, err error) {
	for _, segment := range segments {
		more, err := readSegment(segment, func(reader *recording.Reader) error { return s.Add(ctx, reader) })
		if damage = cmp.Or(damage, more); err != nil {
			return damage, err
		}
	}
	return damage, nil
}

// walk goes through one server's files by their indexes, and reads only those whose index is stale.
type walk struct {
	limits model.Limits
	// ends is where the files so far end. reducer stands there, unless it has yet to be loaded from the index of behind.
	ends    [sha256.Size]byte
	reducer *reducer
	behind  *recording.Segment
	begun   bool
}

func (w *walk) next(ctx context.Context, segment recording.Segment) (found, error) {
	info, err := os.Stat(segment.Path)
	if err != nil {
		return found{}, err
	}
	key := fmt.Sprint(indexVersion, info.Size(), info.ModTime().UnixNano(), w.limits.Waiters, w.limits.WaitingWarning)
	first := !w.begun
	w.begun = true
	// What came before the first file may have been pruned. Its index still knows, and so keeps an incident's id.
	if cached, _, err := readIndex(segment, false); err == nil && cached.Key == key && (first || cached.Begins == w.ends) {
		w.ends, w.behind = cached.Ends, &segment
		return cached.Found, nil
	}
	r, begins := w.standing(), w.ends
	damage, err := readSegment(segment, func(reader *recording.Reader) error {
		journal := reader.Journal()
		r.found, r.chronicle.Kills = found{Kills: journal.Kills, Notes: journal.Notes}, journal.Kills
		return r.read(ctx, reader, reader.Marks(), journal.Gaps, nil)
	})
	made := r.found
	if r.found = (found{}); damage != nil {
		made.Damage = damage.Error()
	}
	saved := r.save()
	w.ends = sha256.Sum256(saved)
	sameForEveryLogin := !errors.Is(damage, fs.ErrPermission)
	if text, _ := json.Marshal(index{key, begins, w.ends, made}); err == nil && !segment.Start.IsZero() && sameForEveryLogin {
		_ = recording.Replace(segment.Path+recording.IndexSuffix, fmt.Appendf(text, "\n%s\n", saved), info.Mode().Perm()) // it is only a cache
	}
	return made, err
}

// standing begins afresh if an index has changed meanwhile, as it does after a gap.
func (w *walk) standing() *reducer {
	if w.reducer == nil || w.behind != nil {
		w.reducer = newReducer(w.limits)
	}
	if w.behind != nil {
		if _, saved, err := readIndex(*w.behind, true); err != nil || w.reducer.restore(saved) != nil {
			w.reducer, w.ends = newReducer(w.limits), [sha256.Size]byte{}
		}
	}
	w.behind = nil
	return w.reducer
}

func readIndex(segment recording.Segment, withStanding bool) (cached index, saved []byte, err error) {
	if segment.Start.IsZero() {
		return cached, nil, fs.ErrNotExist
	}
	file, err := os.Open(segment.Path + recording.IndexSuffix)
	if err != nil {
		return cached, nil, err
	}
	defer file.Close()
	lines := bufio.NewReader(file)
	line, err := lines.ReadBytes('\n')
	if err == nil && withStanding {
		saved, err = lines.ReadBytes('\n')
	} else if err == nil {
		err = json.Unmarshal(line, &cached)
	}
	return cached, saved, err
}

func (w *walk) through(ctx context.Context, segments []recording.Segment, each func(found)) error {
	for _, segment := range segments {
		more, err := w.next(ctx, segment)
		if errors.Is(err, fs.ErrNotExist) && !segment.Start.IsZero() {
			continue // it has just been pruned
		} else if err != nil {
			return err
		}
		each(more)
	}
	return nil
}

// HistoryOf lists the incidents and gaps of a whole recording. It leaves the options' window aside.
func HistoryOf(ctx context.Context, tracks []recording.Track, o Options) (History, error) {
	all := map[string]found{}
	for _, track := range tracks {
		var whole found
		w := walk{limits: o.Limits}
		if err := w.through(ctx, track.Segments, whole.add); err != nil {
			return History{}, err
		}
		whole.Incidents = append(whole.Incidents, w.standing().chronicle.Open()...)
		all[track.Server] = whole
	}
	return historyOf(o, all), nil
}

// Index makes the indexes that some files of one server lack, so that a reader need not.
func Index(ctx context.Context, segments []recording.Segment, limits model.Limits) error {
	return (&walk{limits: limits}).through(ctx, segments, func(found) {})
}

// SegmentsIn keeps the files that have something of a window, and always one. Their names would not tell where the clock has stepped back.
func SegmentsIn(ctx context.Context, segments []recording.Segment, window recording.Window, limits model.Limits) (kept []recording.Segment, err error) {
	if len(segments) == 1 {
		return segments, nil
	}
	w := walk{limits: limits}
	for _, segment := range segments {
		err = cmp.Or(err, w.through(ctx, []recording.Segment{segment}, func(f found) {
			if window.Overlaps(f.First, f.Last) {
				kept = append(kept, segment)
			}
		}))
	}
	if kept == nil {
		kept = segments[len(segments)-1:]
	}
	return kept, err
}

// EachDeadlock goes through those that a recording has caught in a window, once each. It also gives the server's own count.
func EachDeadlock(segments []recording.Segment, window recording.Window, each func(model.Deadlock) error) (counted int64, damage, err error) {
	var last string
	var before model.Mark
	for _, segment := range segments {
		more, err := readSegment(segment, func(reader *recording.Reader) error {
			for _, mark := range reader.Marks() {
				if window.Has(mark.At) {
					counted += model.Grow([]model.Mark{before, mark}).Deadlocks.Amount
				}
				if mark.Counters.Deadlocks != nil {
					before = mark
				}
				for _, d := range reader.Deadlocks(mark.Seq) {
					// A recorder that starts again sees the server's latest again.
					if window.Has(mark.At) && d.ID+d.Stamp != last {
						if err := each(d); err != nil {
							return err
						}
					}
					last = d.ID + d.Stamp
				}
			}
			return nil
		})
		if damage = cmp.Or(damage, more); err != nil {
			return counted, damage, err
		}
	}
	return counted, damage, nil
}
