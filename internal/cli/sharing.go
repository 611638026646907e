package cli

import (
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/user"
	"path/filepath"
	"slices"
	"strconv"

	"locktop/internal/monitor"
	"locktop/internal/recording"
	"locktop/model"
	"locktop/source"
)

// serviceFolder is where the packaged recorder writes.
const serviceFolder = "/var/lib/locktop"

// ownRecorders has a link to each folder to which this login has recorded.
func ownRecorders() string { return filepath.Join(monitor.StateFolder(), "recorders") }

// announce lets this login's screens find a recorder's folder. A service's account has no home, and needs none.
func announce(dir string) {
	dir, _ = filepath.Abs(dir)
	if os.MkdirAll(ownRecorders(), 0o700) != nil {
		return
	}
	for _, link := range announced() {
		if _, err := os.Stat(link); errors.Is(err, os.ErrNotExist) {
			_ = os.Remove(link)
		}
	}
	_ = os.Symlink(dir, filepath.Join(ownRecorders(), fmt.Sprintf("%.8x", sha256.Sum256([]byte(dir))))) // it may be there already
}

func announced() (links []string) {
	entries, _ := os.ReadDir(ownRecorders()) // there may be none
	for _, entry := range entries {
		links = append(links, filepath.Join(ownRecorders(), entry.Name()))
	}
	return links
}

// sharedLogbook is that of --dir, or else of each folder that a recorder is known to have.
func (o *options) sharedLogbook() (*recording.Logbook, error) {
	if o.dir == "" {
		return &recording.Logbook{Folders: func() []string { return append(announced(), serviceFolder) }}, nil
	}
	if _, err := os.ReadDir(o.dir); err != nil {
		return nil, fmt.Errorf("cannot share through --dir, which must be a recorder's folder, of your login or of a --group that you are in: %w", err)
	}
	return recording.LogbookOf(o.dir), nil
}

// withLogbook is a timeline whose journal also has what others have done about its server.
type withLogbook struct {
	source.Timeline
	logbook *recording.Logbook
}

func (w withLogbook) Journal() model.Journal {
	journal := w.Timeline.Journal()
	if marks := w.Marks(); len(marks) > 0 {
		shared := w.logbook.About(marks[len(marks)-1].Run)
		journal.Kills, journal.Notes = slices.Concat(shared.Kills, journal.Kills), slices.Concat(shared.Notes, journal.Notes)
	}
	return journal
}

// groupID takes a Unix group's name or number.
func groupID(name string) (*int, error) {
	if group, err := user.LookupGroup(name); err == nil {
		name = group.Gid
	}
	id, err := strconv.Atoi(name)
	if err != nil || id < 0 {
		return nil, usage("there is no group %s in /etc/group; for one from a directory service, give its number", name)
	}
	return &id, nil
}
