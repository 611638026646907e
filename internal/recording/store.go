package recording

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"sync"
	"time"

	"github.com/gofrs/flock"
)

// Store is a recorder's folder, with one budget for all the servers in it.
type Store struct {
	Dir string
	// Keep and MaxSize bound the age and the total size of its files.
	Keep    time.Duration
	MaxSize int64
	// Group may read it and add to its logbook. Without one, it is private.
	Group *int

	mu   sync.Mutex
	lock *flock.Flock
	// writing has the file that each of its servers has open, by the server's folder.
	writing map[string]string
}

const (
	privateFile, sharedFile     fs.FileMode = 0o600, 0o640
	privateFolder, sharedFolder fs.FileMode = 0o700, 0o750 | fs.ModeSetgid
	// sharedLogbook lets each member add files, and remove only their own.
	sharedLogbook = sharedFolder | 0o020 | fs.ModeSticky
)

// Open makes the folder, and fails if another recorder has it.
func (s *Store) Open() error {
	s.writing = map[string]string{}
	return s.claim()
}

// Close lets another recorder have the folder.
func (s *Store) Close() error { return s.lock.Close() }

// claim takes the folder's lock, and takes it again if the folder has been deleted. One server's folder has its fleet's lock.
func (s *Store) claim() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	path := filepath.Join(topFolder(s.Dir), "locktop.lock")
	if s.lock != nil {
		held, _ := s.lock.Stat() // it has no file while it is not held
		if now, err := os.Stat(path); err == nil && s.lock.Locked() && os.SameFile(held, now) {
			return nil
		}
		_ = s.lock.Close() // nobody can find it any more
	}
	s.lock = flock.New(path)
	if err := os.MkdirAll(s.Dir, privateFolder); err != nil {
		return fmt.Errorf("cannot record: %w", err)
	}
	locked, err := s.lock.TryLock()
	if err != nil {
		return fmt.Errorf("cannot record: %w", err)
	}
	if !locked {
		return fmt.Errorf("another recorder is writing to %s; stop it, or choose another folder", filepath.Dir(path))
	}
	return s.shareAll()
}

// shareAll opens what is already there to the group, and touches no other file.
func (s *Store) shareAll() error {
	err := s.share(s.Dir, sharedFolder)
	tracks, _ := Tracks(s.Dir) // creating the next file reports a folder that cannot be used
	for _, track := range tracks {
		dir := filepath.Dir(track.Segments[0].Path)
		err = errors.Join(err, s.share(dir, sharedFolder), s.share(filepath.Join(dir, nameFile), sharedFile))
		for _, segment := range track.Segments {
			err = errors.Join(err, s.share(segment.Path, sharedFile), s.share(segment.Path+IndexSuffix, sharedFile))
		}
	}
	for _, entry := range logbookFiles(s.Dir) {
		// Only a private one, to which nobody else can have added.
		if info, failure := os.Stat(filepath.Dir(entry)); failure == nil && info.Mode().Perm() == privateFolder {
			err = errors.Join(err, s.share(entry, sharedFile))
		}
	}
	return err
}

func (s *Store) share(path string, mode fs.FileMode) error {
	if s.Group == nil {
		return nil
	}
	err := os.Chown(path, -1, *s.Group)
	if err == nil {
		err = os.Chmod(path, mode)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("cannot share the folder, which the recorder's login must own as a member of the group: %w", err)
	}
	return nil
}

func (s *Store) makeFolder(path string, shared fs.FileMode) error {
	return errors.Join(os.MkdirAll(path, privateFolder), s.share(path, shared))
}

func (s *Store) fileMode() fs.FileMode {
	if s.Group == nil {
		return privateFile
	}
	return sharedFile
}

var unsafeInName = regexp.MustCompile(`^\.|[^\w.@-]`)

func fileNameOf(text string) string { return unsafeInName.ReplaceAllString(text, "_") }

// Folder is where one server is recorded: in the store's own folder, or else in one of that name inside it.
func (s *Store) Folder(server string) *Folder {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := &Folder{store: s, server: server, dir: filepath.Join(s.Dir, fileNameOf(server))}
	for _, taken := s.writing[f.dir]; taken; _, taken = s.writing[f.dir] {
		f.dir += "_"
	}
	s.writing[f.dir] = ""
	return f
}

// segmentsPerBudget keeps the open files to that part of the size together, so that pruning never takes much at once.
const segmentsPerBudget = 8

func (s *Store) segmentSize() int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.MaxSize / segmentsPerBudget / int64(len(s.writing))
}

// makeRoomFor removes the oldest files, of whichever server. A file is old once its end is past the limit.
func (s *Store) makeRoomFor(next Segment) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writing[filepath.Dir(next.Path)] = next.Path
	type closed struct {
		Segment
		end time.Time
	}
	var all []closed
	var total int64
	tracks, _ := Tracks(s.Dir) // creating the next file reports a folder that cannot be used
	for _, track := range tracks {
		for i, segment := range track.Segments {
			if segment.Path == s.writing[filepath.Dir(segment.Path)] {
				continue
			}
			if index, err := os.Stat(segment.Path + IndexSuffix); err == nil {
				segment.Size += index.Size()
			}
			end := segment.Start.Add(segmentLife)
			if i+1 < len(track.Segments) && track.Segments[i+1].Start.Before(end) {
				end = track.Segments[i+1].Start
			}
			all, total = append(all, closed{segment, end}), total+segment.Size
		}
	}
	slices.SortStableFunc(all, func(a, b closed) int { return a.end.Compare(b.end) })
	for _, old := range all {
		if next.Start.Sub(old.end) <= s.Keep && total <= s.MaxSize-s.MaxSize/segmentsPerBudget {
			break
		}
		_, _ = os.Remove(old.Path), os.Remove(old.Path+IndexSuffix)
		total -= old.Size
	}
	pruneLogbook(s.Dir, next.Start.Add(-segmentLife).Add(-s.Keep))
}
