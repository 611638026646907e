package recording

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"locktop/model"
)

// A folder's logbook has the kills and notes of everyone who shares it: a folder for each server, and in that a
// file for each entry. So no two logins write to one file, and a screen shares only where its server is recorded.

const (
	logbookName = "locktop.logbook"
	entryTime   = "20060102T150405.000Z"
	// A logbook is read up to these limits, the newest entries first.
	mostEntries, mostEntryBytes = 20_000, 64 << 10
)

func logbookOf(dir string, run model.Run) string {
	return filepath.Join(dir, logbookName, "server-"+fileNameOf(run.ID))
}

func logbookFiles(dir string) (paths []string) {
	books, _ := os.ReadDir(filepath.Join(dir, logbookName)) // an older folder has none
	for _, book := range books {
		paths = append(paths, entriesIn(filepath.Join(dir, logbookName, book.Name()))...)
	}
	return paths
}

func entriesIn(book string) (paths []string) {
	files, _ := os.ReadDir(book) // one that cannot be listed is not shared with this login
	for _, file := range files[max(len(files)-mostEntries, 0):] {
		if file.Type().IsRegular() && strings.HasSuffix(file.Name(), ".json") {
			paths = append(paths, filepath.Join(book, file.Name()))
		}
	}
	return paths
}

func pruneLogbook(dir string, before time.Time) {
	for _, path := range logbookFiles(dir) {
		stamp, _, _ := strings.Cut(filepath.Base(path), "-")
		if at, err := time.Parse(entryTime, stamp); err == nil && at.Before(before) {
			_ = os.Remove(path) // the next hour tries again
		}
	}
}

// Logbook reads and adds to the logbooks of some recorders' folders.
type Logbook struct {
	// Folders is asked each time, since a recorder can start at any.
	Folders func() []string

	mu   sync.Mutex
	read map[string]Entry
}

// LogbookOf is that of a recording, which may be one server's folder inside a fleet's.
func LogbookOf(path string) *Logbook {
	path = topFolder(path)
	return &Logbook{Folders: func() []string { return []string{path} }}
}

// All has the entries about every server.
func (l *Logbook) All() model.Journal { return l.journal(logbookFiles) }

// About has the entries about one server.
func (l *Logbook) About(run model.Run) model.Journal {
	return l.journal(func(dir string) []string { return entriesIn(logbookOf(dir, run)) })
}

func (l *Logbook) journal(list func(dir string) []string) (j model.Journal) {
	l.mu.Lock()
	defer l.mu.Unlock()
	entries := map[string]Entry{}
	for _, dir := range l.Folders() {
		for _, path := range list(dir) {
			name := filepath.Base(path) // which is the same in each folder
			if e, known := l.read[name]; known {
				entries[name] = e
			} else if e, err := readEntry(path); err == nil { // anything else that a member has put there is passed over
				entries[name] = e
			}
		}
	}
	l.read = entries
	for _, name := range slices.Sorted(maps.Keys(entries)) {
		note(&j, Entry{Kill: entries[name].Kill, Note: entries[name].Note})
	}
	return j
}

func readEntry(path string) (e Entry, err error) {
	file, err := os.Open(path)
	if err != nil {
		return e, err
	}
	defer file.Close()
	line, err := io.ReadAll(io.LimitReader(file, mostEntryBytes))
	if err == nil {
		err = decodeEntry(line, &e)
	}
	return e, err
}

// ErrNotShared means that none of the folders is known to record the server.
var ErrNotShared = errors.New("no recorder's folder has this server")

// Add writes a kill or a note to each folder that records the server.
func (l *Logbook) Add(run model.Run, e Entry) error {
	text, _ := json.Marshal(e) // the model holds nothing that cannot be encoded
	name := time.Now().UTC().Format(entryTime) + "-" + rand.Text()[:8] + ".json"
	err := ErrNotShared
	for _, dir := range l.Folders() {
		book := logbookOf(dir, run)
		info, absent := os.Stat(book)
		if absent != nil {
			continue
		}
		if errors.Is(err, ErrNotShared) {
			err = nil
		}
		if failure := Replace(filepath.Join(book, name), text, info.Mode()&sharedFile); failure != nil {
			err = fmt.Errorf("cannot add to the logbook in %s, which takes a member of the recorder's --group: %w", dir, failure)
		}
	}
	return err
}

// Begin makes a private logbook for a server in a folder whose recorder made none.
func (l *Logbook) Begin(run model.Run) error {
	return os.MkdirAll(logbookOf(l.Folders()[0], run), privateFolder)
}

// Replace writes a file in one step, so that no reader sees half of it.
func Replace(path string, data []byte, mode os.FileMode) error {
	file, err := os.CreateTemp(filepath.Dir(path), ".locktop-*")
	if err != nil {
		return err
	}
	defer os.RemoveAll(file.Name()) // unless it has been renamed
	_, err = file.Write(data)
	if err = errors.Join(err, file.Chmod(mode), file.Close()); err != nil {
		return err
	}
	return os.Rename(file.Name(), path)
}
