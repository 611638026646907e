package recording

import (
	"bytes"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/model"
)

// fill adds a reading for each of some minutes.
func fill(f *Folder, from, until int) (err error) {
	for minute := from; minute < until; minute++ {
		s := sample.Reading(minute*60, 3)
		err = f.Add(Entry{Mark: new(s.Mark()), Reading: s})
	}
	return err
}

func TestAFolderPrunesOnlyItsOwnFiles(t *testing.T) {
	for name, f := range map[string]*Folder{"age": {Keep: 3 * time.Hour, MaxSize: 1 << 30}, "size": {Keep: time.Hour * 1000, MaxSize: 40_000}} {
		f.Dir = t.TempDir()
		stranger := filepath.Join(f.Dir, "2020-notes.jsonl.gz")
		labtest.Check(t, os.WriteFile(stranger, nil, 0o600))
		labtest.Check(t, f.Open())
		labtest.Check(t, fill(f, 0, 24*60))
		labtest.Check(t, f.Close())
		segments, _ := Segments(f.Dir)
		var size int64
		for _, s := range segments {
			size += s.Size
		}
		age := segments[len(segments)-1].Start.Sub(segments[0].Start)
		if _, err := os.Stat(stranger); err != nil || len(segments) < 3 || size > f.MaxSize || age > f.Keep+time.Hour {
			t.Errorf("by %s: %d files of %d bytes over %v; the stranger: %v", name, len(segments), size, age, err)
		}
	}
}

func TestAFullDiskIsAGap(t *testing.T) {
	f := &Folder{Dir: t.TempDir(), Keep: time.Hour, MaxSize: 1 << 30}
	labtest.Check(t, f.Open())
	labtest.Check(t, fill(f, 0, 3))
	f.writer = newWriter(&disk{}, "a file", 1<<30)
	if fill(f, 3, 4) == nil {
		t.Fatal("the failure is not reported")
	}
	labtest.Check(t, fill(f, 4, 6))
	segments, _ := Segments(f.Dir)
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
