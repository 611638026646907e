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

	"github.com/gofrs/flock"

	"locktop/model"
)

// Folder records for as long as it runs: it begins a new file every hour, removes
// its own oldest ones, and starts again after a failure to write.
type Folder struct {
	Dir string
	// Keep and MaxSize bound the age and the total size of its files.
	Keep    time.Duration
	MaxSize int64
	// Finished is called with each file that it has closed.
	Finished func(Segment)
	// BegunAgain is called when the current file has been deleted or emptied.
	BegunAgain func()

	lock    *flock.Flock
	writer  *Writer
	current Segment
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
	// A file takes at most this part of the folder's size, so that pruning never takes much at once.
	segmentsPerFolder = 8
	retryEvery        = 2 * time.Second
)

// Open makes the folder, and fails if another recorder has it.
func (f *Folder) Open() error {
	if err := f.claim(); err != nil {
		return err
	}
	segments, err := Segments(f.Dir)
	for _, s := range slices.Backward(segments) {
		if end := endOf(s); !end.IsZero() {
			f.gap = &model.Gap{From: end, Reason: "the recorder was not running"}
			break
		}
	}
	return err
}

// claim takes the folder's lock, and takes it again if the folder has been deleted.
func (f *Folder) claim() error {
	path := filepath.Join(f.Dir, "locktop.lock")
	if f.lock != nil {
		held, _ := f.lock.Stat() // it has no file while it is not held
		if now, err := os.Stat(path); err == nil && f.lock.Locked() && os.SameFile(held, now) {
			return nil
		}
		_ = f.lock.Close() // nobody can find it any more
	}
	f.lock = flock.New(path)
	if err := os.MkdirAll(f.Dir, 0o700); err != nil {
		return fmt.Errorf("cannot record: %w", err)
	}
	locked, err := f.lock.TryLock()
	if err != nil {
		return fmt.Errorf("cannot record: %w", err)
	}
	if !locked {
		return fmt.Errorf("another recorder is writing to %s; stop it, or choose another folder", f.Dir)
	}
	return nil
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
		f.deadlock = e.Deadlock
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
		f.gap = &model.Gap{From: cmp.Or(f.written, now), Reason: "the recorder could not write: " + cause.Error()}
	}
	f.failure, f.retryAt = fmt.Errorf("cannot write to %s, and will keep trying: %w", f.Dir, cause), now.Add(retryEvery)
	f.abandon(now)
	return f.failure
}

func (f *Folder) write(now time.Time, e Entry) error {
	if err := f.claim(); err != nil {
		return err
	}
	full := f.writer != nil && (now.Sub(f.current.Start) >= segmentLife || f.writer.written >= f.MaxSize/segmentsPerFolder)
	if full && e.Mark != nil {
		if err := f.finish(); err != nil {
			return err
		}
	}
	if f.writer == nil {
		if err := f.begin(now, e); err != nil {
			return err
		}
	}
	return f.writer.Add(e)
}

func (f *Folder) begin(now time.Time, first Entry) (err error) {
	f.prune(now)
	f.current = Segment{Path: filepath.Join(f.Dir, now.UTC().Format(segmentName)), Start: now}
	if f.writer, err = Create(f.current.Path, math.MaxInt64); err != nil {
		return err
	}
	f.writer.BegunAgain = f.BegunAgain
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

// prune leaves room for the next file. A file is old once its end is past the limit.
func (f *Folder) prune(now time.Time) {
	segments, _ := Segments(f.Dir) // creating the next file reports a folder that cannot be used
	var total int64
	sizes := make([]int64, len(segments))
	for i, s := range segments {
		if index, err := os.Stat(s.Path + IndexSuffix); err == nil {
			sizes[i] = index.Size()
		}
		sizes[i] += s.Size
		total += sizes[i]
	}
	for i, s := range segments {
		ended := s.Start.Add(segmentLife)
		if i+1 < len(segments) && segments[i+1].Start.Before(ended) {
			ended = segments[i+1].Start
		}
		if now.Sub(ended) <= f.Keep && total <= f.MaxSize-f.MaxSize/segmentsPerFolder {
			return
		}
		_, _ = os.Remove(s.Path), os.Remove(s.Path+IndexSuffix)
		total -= sizes[i]
	}
}

// Close ends the current file, and lets another recorder have the folder.
func (f *Folder) Close() error {
	var err error
	if f.writer != nil {
		err = f.finish()
	}
	return errors.Join(err, f.lock.Close())
}
