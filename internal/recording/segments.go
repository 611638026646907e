package recording

import (
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"locktop/model"
)

// Segment is one file of a recording.
type Segment struct {
	Path string
	// Start is when a recorder began the file. It is zero for a file that was named by itself.
	Start time.Time
	Size  int64
}

const (
	segmentName = "locktop-20060102T150405.000Z.jsonl.gz"
	// IndexSuffix follows a segment's path in the name of its cached index.
	IndexSuffix = ".index"
)

// Segments lists a recorder's own files in a folder, the oldest first. A file is a list of one.
func Segments(path string) ([]Segment, error) {
	info, err := os.Stat(path)
	if err != nil {
		return nil, err
	}
	if !info.IsDir() {
		return []Segment{{Path: path, Size: info.Size()}}, nil
	}
	entries, err := os.ReadDir(path)
	var segments []Segment
	for _, entry := range entries {
		start, foreign := time.Parse(segmentName, entry.Name())
		if foreign != nil || !entry.Type().IsRegular() {
			continue
		}
		if info, err := entry.Info(); err == nil && info.Size() > 0 { // it may just have been pruned
			segments = append(segments, Segment{filepath.Join(path, entry.Name()), start, info.Size()})
		}
	}
	return segments, err
}

// Window is a stretch of time. An end that is zero is open.
type Window struct{ From, Until time.Time }

// Overlaps reports whether any of the time from one moment until another is in the window.
func (w Window) Overlaps(from, until time.Time) bool {
	return !until.Before(w.From) && (w.Until.IsZero() || !from.After(w.Until))
}

// Widened has more time at each end that it has.
func (w Window) Widened(by time.Duration) Window {
	if !w.From.IsZero() {
		w.From = w.From.Add(-by)
	}
	if !w.Until.IsZero() {
		w.Until = w.Until.Add(by)
	}
	return w
}

// Segments keeps those that may have something in the window, and always one.
func (w Window) Segments(segments []Segment) []Segment {
	for len(segments) > 1 && segments[1].Start.Before(w.From) {
		segments = segments[1:]
	}
	for n := len(segments); n > 1 && !w.Until.IsZero() && segments[n-1].Start.After(w.Until); n-- {
		segments = segments[:n-1]
	}
	return segments
}

// Marks keeps those in the window.
func (w Window) Marks(marks []model.Mark) []model.Mark {
	if !w.Until.IsZero() {
		marks = marks[:model.MarksUntil(marks, w.Until)]
	}
	return marks[model.MarksUntil(marks, w.From.Add(-1)):]
}

// Joined reads segments as one file. The last may still grow.
type Joined struct {
	// Follow goes on to the segments that a recorder begins later.
	Follow bool

	mu       sync.Mutex
	segments []Segment
	open     *os.File
}

// Join does not open the segments until they are read.
func Join(segments ...Segment) *Joined { return &Joined{segments: slices.Clone(segments)} }

// ReadAt implements io.ReaderAt.
func (j *Joined) ReadAt(buffer []byte, offset int64) (read int, err error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i := 0; i < len(j.segments) && read < len(buffer); i++ {
		if i == len(j.segments)-1 && j.Follow && offset+int64(len(buffer)-read) > j.segments[i].Size {
			j.findLater()
		}
		s, part := j.segments[i], buffer[read:]
		if i < len(j.segments)-1 {
			if offset >= s.Size {
				offset -= s.Size
				continue
			}
			part = part[:min(int64(len(part)), s.Size-offset)]
		}
		n, err := j.readFrom(s.Path, part, offset)
		if read, offset = read+n, 0; err != nil {
			return read, err
		}
	}
	return read, nil
}

func (j *Joined) readFrom(path string, buffer []byte, offset int64) (int, error) {
	if j.open == nil || j.open.Name() != path {
		file, err := os.Open(path)
		if err != nil {
			return 0, err
		}
		j.Close()
		j.open = file
	}
	return j.open.ReadAt(buffer, offset)
}

func (j *Joined) findLater() {
	last := len(j.segments) - 1
	if j.segments[last].Start.IsZero() {
		return
	}
	all, _ := Segments(filepath.Dir(j.segments[last].Path)) // the next read tries again
	if at := slices.IndexFunc(all, func(s Segment) bool { return s.Path == j.segments[last].Path }); at >= 0 {
		j.segments = append(j.segments[:last], all[at:]...)
	}
}

// Close lets go of the open file.
func (j *Joined) Close() {
	if j.open != nil {
		_ = j.open.Close() // it was only read
	}
}
