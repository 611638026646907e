package recording

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/model"
)

// openFolder is a store's for one server.
func openFolder(t *testing.T, s *Store) *Folder {
	s.Dir = cmp.Or(s.Dir, filepath.Join(t.TempDir(), "recordings"))
	labtest.Check(t, s.Open())
	return s.Folder("")
}

// fill adds a reading for each of some minutes.
func fill(f *Folder, from, until int) (err error) {
	for minute := from; minute < until; minute++ {
		s := sample.Reading(minute*60, 3)
		err = f.Add(Entry{Mark: new(s.Mark()), Reading: s})
	}
	return err
}

func TestAFolderPrunesOnlyItsOwnFiles(t *testing.T) {
	for name, s := range map[string]*Store{"age": {Keep: 3 * time.Hour, MaxSize: 1 << 30}, "size": {Keep: time.Hour * 1000, MaxSize: 40_000}} {
		f := openFolder(t, s)
		stranger := filepath.Join(f.dir, "2020-notes.jsonl.gz")
		labtest.Check(t, os.WriteFile(stranger, nil, 0o600))
		labtest.Check(t, fill(f, 0, 24*60))
		labtest.Check(t, f.Close())
		segments, _ := Segments(f.dir)
		var size int64
		for _, s := range segments {
			size += s.Size
		}
		age := segments[len(segments)-1].Start.Sub(segments[0].Start)
		if _, err := os.Stat(stranger); err != nil || len(segments) < 3 || size > f.store.MaxSize || age > f.store.Keep+time.Hour {
			t.Errorf("by %s: %d files of %d bytes over %v; the stranger: %v", name, len(segments), size, age, err)
		}
	}
}

func TestAFullDiskIsAGap(t *testing.T) {
	f := openFolder(t, &Store{Keep: time.Hour, MaxSize: 1 << 30})
	labtest.Check(t, fill(f, 0, 3))
	f.writer = newWriter(&disk{}, "a file", 1<<30)
	if fill(f, 3, 4) == nil {
		t.Fatal("the failure is not reported")
	}
	labtest.Check(t, fill(f, 4, 6))
	segments, _ := Segments(f.dir)
	r := opens(t, Join(segments...))
	if gaps := r.Journal().Gaps; len(r.Marks()) != 5 || len(gaps) != 1 || gaps[0].Until.Sub(gaps[0].From).Round(time.Minute) != 2*time.Minute {
		t.Errorf("%d readings, and the gaps %+v", len(r.Marks()), gaps)
	}
}

func TestAFlippedBitCostsOnlyItsPart(t *testing.T) {
	const readings = 3000
	file := &disk{size: 1 << 30}
	w := newWriter(file, "a file", 1<<30)
	for i := range readings {
		labtest.Check(t, add(w, sample.Reading(i, 3)))
	}
	labtest.Check(t, w.Close())
	random := rand.New(rand.NewPCG(1, 1))
	for range 20 {
		damaged := bytes.Clone(file.data)
		at := len(damaged)/10 + random.IntN(len(damaged)*9/10)
		damaged[at] ^= 1 << random.IntN(8)
		r, err := Open(bytes.NewReader(damaged))
		labtest.Check(t, err)
		marks := r.Marks()
		if len(marks) < readings*3/4 || len(marks) < readings && (r.Damage() == nil || len(r.Journal().Gaps) == 0) {
			t.Errorf("byte %d: %d readings are left; damage %v", at, len(marks), r.Damage())
		}
		for _, m := range []model.Mark{marks[0], marks[len(marks)/2], marks[len(marks)-1]} {
			if s, err := r.Reading(m.Seq); err != nil || !s.TakenAt.Equal(m.At) {
				t.Errorf("byte %d: reading %d: %v", at, m.Seq, err)
			}
		}
	}
}

func TestAFleetSharesOneBudget(t *testing.T) {
	s := &Store{Dir: t.TempDir(), Keep: 1000 * time.Hour, MaxSize: 100_000}
	labtest.Check(t, s.Open())
	folders := []*Folder{s.Folder("db1:3306"), s.Folder("db1_3306"), s.Folder("../elsewhere")}
	for minute := range 24 * 60 {
		for _, f := range folders {
			labtest.Check(t, fill(f, minute, minute+1))
		}
	}
	tracks, err := Tracks(s.Dir)
	labtest.Check(t, err)
	var size int64
	for _, track := range tracks {
		for _, segment := range track.Segments {
			size += segment.Size
		}
		if kept := sample.At(24 * 3600).Sub(track.Segments[0].Start); kept < time.Hour || kept > 20*time.Hour {
			t.Errorf("%s has the last %v", track.Server, kept)
		}
	}
	if len(tracks) != len(folders) || size > s.MaxSize || size < s.MaxSize/2 {
		t.Errorf("%d servers have %d bytes", len(tracks), size)
	}
}

func TestAFolderIsPrivateUntilItHasAGroup(t *testing.T) {
	s := &Store{Keep: 1000 * time.Hour, MaxSize: 1 << 30}
	f, run := openFolder(t, s), sample.Reading(0, 0).Server.Run
	note := Entry{Note: &model.Note{Text: "hello", Run: run}}
	modes := func() (list []string) {
		labtest.Check(t, filepath.Walk(s.Dir, func(_ string, info os.FileInfo, err error) error {
			if info.Name() != "locktop.lock" {
				list = append(list, info.Mode().String())
			}
			return err
		}))
		slices.Sort(list)
		return slices.Compact(list)
	}
	labtest.Check(t, errors.Join(fill(f, 0, 3), LogbookOf(s.Dir).Add(run, note), f.Close(), s.Close()))
	if got := fmt.Sprint(modes()); got != "[-rw------- drwx------]" {
		t.Errorf("private: %s", got)
	}
	s.Group = new(os.Getgid())
	f = openFolder(t, s)
	labtest.Check(t, errors.Join(fill(f, 3, 6), LogbookOf(s.Dir).Add(run, note), os.WriteFile(filepath.Join(logbookOf(s.Dir, run), "junk.json"), []byte("{"), 0o640)))
	if got := fmt.Sprint(modes()); got != "[-rw-r----- dgrwxr-x--- dgtrwxrwx---]" {
		t.Errorf("shared: %s", got)
	}
	other := model.Run{ID: "another server"}
	if book := LogbookOf(s.Dir); len(book.All().Notes) != 2 || book.About(other).Notes != nil || !errors.Is(book.Add(other, note), ErrNotShared) {
		t.Errorf("the logbook has %+v", book.All().Notes)
	}
}

func TestAServersFolderBelongsToItsFleet(t *testing.T) {
	fleet := &Store{Dir: t.TempDir(), Keep: time.Hour, MaxSize: 1 << 30}
	labtest.Check(t, fleet.Open())
	f := fleet.Folder("db1")
	labtest.Check(t, errors.Join(fill(f, 0, 1), f.Close()))
	link := filepath.Join(t.TempDir(), "link")
	labtest.Check(t, os.Symlink(f.dir, link))
	for _, dir := range []string{f.dir, link} {
		labtest.Contains(t, fmt.Sprint((&Store{Dir: dir}).Open()), "another recorder is writing to "+fleet.Dir+";")
	}
	labtest.Check(t, fleet.Close())
	alone := &Store{Dir: f.dir}
	labtest.Check(t, alone.Open())
	defer alone.Close()
	labtest.Contains(t, fmt.Sprint((&Store{Dir: fleet.Dir}).Open()), "another recorder")
}
