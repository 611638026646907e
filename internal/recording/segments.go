package recording

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"locktop/internal/reason"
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

// Track is one server's part of a recording.
type Track struct {
	// Server is its name in a fleet's folder, and empty elsewhere.
	Server   string
	Segments []Segment
}

// nameFile marks a folder as one server's, inside a fleet's, and has the server's name.
const nameFile = "locktop.server"

// Tracks lists the servers of which a file or a folder has anything.
func Tracks(path string) (tracks []Track, err error) {
	own, err := Segments(path)
	if len(own) > 0 {
		tracks = []Track{{Segments: own}}
	}
	entries, _ := os.ReadDir(path) // a file has none
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		dir := filepath.Join(path, entry.Name())
		if name, foreign := os.ReadFile(filepath.Join(dir, nameFile)); foreign == nil {
			segments, failure := Segments(dir)
			if err = cmp.Or(err, failure); len(segments) > 0 {
				tracks = append(tracks, Track{strings.TrimSpace(string(name)), segments})
			}
		}
	}
	return tracks, err
}

// Hidden says which folders inside a recording this login may not look into, or is nil. Each may be a server's.
func Hidden(path string) (refusal error) {
	entries, _ := os.ReadDir(path) // a file has none
	for _, entry := range entries {
		if !entry.IsDir() || entry.Name() == logbookName || entry.Name() == "lost+found" {
			continue
		}
		if _, err := os.ReadFile(filepath.Join(path, entry.Name(), nameFile)); errors.Is(err, fs.ErrPermission) {
			refusal = errors.Join(refusal, fmt.Errorf("%s is left out: %w", entry.Name(), deniedError(err)))
		}
	}
	return refusal
}

// topFolder is the fleet's, for one server's folder inside it. Otherwise it is the folder itself.
func topFolder(dir string) string {
	if _, err := os.Stat(filepath.Join(dir, nameFile)); err != nil {
		return dir
	}
	if target, err := filepath.EvalSymlinks(dir); err == nil {
		dir = target
	}
	return filepath.Join(dir, "..")
}

// Window is a stretch of time. An end that is zero is open.
type Window struct{ From, Until time.Time }

// Overlaps reports whether any of the time from one moment until another is in the window.
func (w Window) Overlaps(from, until time.Time) bool {
	return !until.Before(w.From) && (w.Until.IsZero() || !from.After(w.Until))
}

// Has reports whether a moment is in the window.
func (w Window) Has(then time.Time) bool { return w.Overlaps(then, then) }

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

// Marks keeps those from the first in the window to the last. Where the clock has stepped back, some between them are outside it.
func (w Window) Marks(marks []model.Mark) []model.Mark {
	for len(marks) > 0 && !w.Has(marks[0].At) {
		marks = marks[1:]
	}
	for len(marks) > 0 && !w.Has(marks[len(marks)-1].At) {
		marks = marks[:len(marks)-1]
	}
	return marks
}

// Joined reads segments as one file. The last may still grow.
type Joined struct {
	// Follow goes on to the segments that a recorder begins later.
	Follow bool

	mu       sync.Mutex
	segments []Segment
	open     *os.File
	// standIns are read in place of the files that this login may not open, by their paths. denied is the first such refusal.
	standIns map[string][]byte
	denied   error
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
		if standIn, found := j.standIns[s.Path]; found {
			s.Size = int64(len(standIn))
		}
		if i < len(j.segments)-1 {
			if offset >= s.Size {
				offset -= s.Size
				continue
			}
			part = part[:min(int64(len(part)), s.Size-offset)]
		}
		n, err := j.readFrom(s.Path, part, offset)
		if errors.Is(err, fs.ErrPermission) && !s.Start.IsZero() && offset == 0 {
			j.standIn(s, err)
			i--
			continue
		}
		if read, offset = read+n, 0; err != nil {
			return read, err
		}
	}
	return read, nil
}

// standIn makes a recording of one gap, so that every reader shows the file's time as not seen.
func (j *Joined) standIn(s Segment, refusal error) {
	gap := model.Gap{From: s.Start, Until: s.Start, Reason: reason.PartDenied}
	if info, err := os.Stat(s.Path); err == nil && info.ModTime().After(s.Start) {
		gap.Until = info.ModTime()
	}
	if j.standIns == nil {
		j.standIns, j.denied = map[string][]byte{}, deniedError(refusal)
	}
	j.standIns[s.Path] = recordingOf(Entry{Gap: &gap})
}

func deniedError(refusal error) error {
	return fmt.Errorf("%w; start the recorder with a --group that this login is in", refusal)
}

// Denied says why some of what has been read is only a gap, or is nil.
func (j *Joined) Denied() error {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.denied
}

func (j *Joined) readFrom(path string, buffer []byte, offset int64) (int, error) {
	if standIn, found := j.standIns[path]; found {
		return bytes.NewReader(standIn).ReadAt(buffer, offset)
	}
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
