package recording

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"time"

	"locktop/internal/reason"
	"locktop/model"
)

// Folder records one server for as long as it runs: it begins a new file every hour, and starts again after a failure to write.
type Folder struct {
	// Finished is called with each file that it has closed.
	Finished func(Segment)
	// BegunAgain is called when the current file has been deleted or emptied.
	BegunAgain func()

	store       *Store
	server, dir string
	writer      *Writer
	current     Segment
	// logbookFor is the id of the server whose logbook is known to be there.
	logbookFor string
	// deadlock is the latest, with which each file begins.
	deadlock *Sighting
	// gap is the time since the last entry that was written, while that is not now.
	gap     *model.Gap
	written time.Time
	failure error
	retryAt time.Time
}

const (
	segmentLife = time.Hour
	retryEvery  = 2 * time.Second
)

// Resume notes the time since an earlier recorder stopped as a gap, and lists that recorder's files.
func (f *Folder) Resume() []Segment {
	segments, _ := Segments(f.dir) // creating the first file reports a folder that cannot be used
	for _, s := range slices.Backward(segments) {
		if end := endOf(s); !end.IsZero() {
			f.gap = &model.Gap{From: end, Reason: reason.RecorderNotRunning}
			break
		}
	}
	return segments
}

// endOf is the last moment that a segment accounts for, or zero.
func endOf(s Segment) (end time.Time) {
	file := Join(s)
	defer file.Close()
	r, err := Open(file)
	if err != nil {
		return end
	}
	if marks := r.Marks(); len(marks) > 0 {
		end = marks[len(marks)-1].At
	}
	if gaps := r.Journal().Gaps; len(gaps) > 0 && gaps[len(gaps)-1].Until.After(end) {
		end = gaps[len(gaps)-1].Until
	}
	return end
}

// Add writes an entry. Its error says why entries are being lost at present.
func (f *Folder) Add(e Entry) error {
	now := time.Now()
	if e.Mark != nil {
		now = e.Mark.At
	}
	if e.Deadlock != nil {
		f.deadlock, now = e.Deadlock, e.Deadlock.Seen
	}
	if f.writer == nil && now.Before(f.retryAt) {
		return f.failure
	}
	if f.failure = f.write(now, e); f.failure == nil {
		f.written, f.gap = now, nil
		return nil
	}
	cause := cmp.Or(errors.Unwrap(f.failure), f.failure)
	if errors.Is(cause, errReplaced) {
		f.written = f.current.Start
		if f.BegunAgain != nil {
			f.BegunAgain()
		}
	}
	if f.gap == nil {
		f.gap = &model.Gap{From: cmp.Or(f.written, now), Reason: reason.RecorderCouldNotWrite.With(model.Args{Said: cause.Error()})}
	}
	f.failure, f.retryAt = fmt.Errorf("cannot write to %s, and will keep trying: %w", f.dir, cause), now.Add(retryEvery)
	f.abandon(now)
	return f.failure
}

func (f *Folder) write(now time.Time, e Entry) error {
	if err := f.store.claim(); err != nil {
		return err
	}
	full := f.writer != nil && (now.Sub(f.current.Start) >= segmentLife || f.writer.written >= f.store.segmentSize())
	if full && !now.Equal(f.written) { // a reading stays with its deadlocks
		if err := f.finish(); err != nil {
			return err
		}
	}
	if f.writer == nil {
		if err := f.begin(now, e); err != nil {
			return err
		}
	}
	if e.Mark != nil && e.Mark.Run.ID != f.logbookFor {
		f.logbookFor = e.Mark.Run.ID
		_ = f.store.makeFolder(filepath.Join(f.store.Dir, logbookName), sharedFolder) // whoever would add to it is told
		_ = f.store.makeFolder(logbookOf(f.store.Dir, e.Mark.Run), sharedLogbook)
	}
	return f.writer.Add(e)
}

// makeOwnFolder does nothing outside a fleet.
func (f *Folder) makeOwnFolder() error {
	if f.logbookFor = ""; f.server == "" {
		return nil
	}
	name := filepath.Join(f.dir, nameFile)
	return errors.Join(f.store.makeFolder(f.dir, sharedFolder), os.WriteFile(name, []byte(f.server+"\n"), privateFile), f.store.share(name, sharedFile))
}

func (f *Folder) begin(now time.Time, first Entry) (err error) {
	f.current = Segment{Path: filepath.Join(f.dir, now.UTC().Format(segmentName)), Start: now}
	f.store.makeRoomFor(f.current)
	if err = f.makeOwnFolder(); err != nil {
		return err
	}
	if f.writer, err = create(f.current.Path, math.MaxInt64, f.store.fileMode()); err != nil {
		return err
	}
	f.writer.BegunAgain = func() {
		_ = f.makeOwnFolder() // the file has just been made in it
		if f.BegunAgain != nil {
			f.BegunAgain()
		}
	}
	if f.gap != nil {
		if f.gap.Until = now; first.Gap != nil {
			f.gap.Until = first.Gap.From.Add(-time.Millisecond) // the two have different reasons
		}
		err = f.writer.Add(Entry{Gap: f.gap})
	}
	if f.deadlock != nil && err == nil && first.Deadlock == nil {
		err = f.writer.Add(Entry{Deadlock: f.deadlock})
	}
	return err
}

// abandon closes a file that cannot be written, and removes it if it never got an entry.
func (f *Folder) abandon(now time.Time) {
	if f.writer == nil {
		return
	}
	_ = f.writer.Close() // the failure has been noted
	if f.writer = nil; f.current.Start.Equal(now) {
		_ = os.Remove(f.current.Path)
	}
}

func (f *Folder) finish() error {
	err := f.writer.Close()
	f.current.Size, f.writer = f.writer.written, nil
	if err != nil {
		return fmt.Errorf("cannot close %s: %w", f.current.Path, err)
	}
	if f.Finished != nil {
		f.Finished(f.current)
	}
	return nil
}

// Close ends the current file.
func (f *Folder) Close() error {
	if f.writer == nil {
		return nil
	}
	return f.finish()
}
