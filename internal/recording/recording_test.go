package recording

import (
	"bytes"
	"compress/gzip"
	"encoding/json"
	"errors"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"locktop/internal/diagnose"
	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
	"locktop/model"
)

// disk is a file that fills up.
type disk struct {
	data []byte
	size int
}

func (d *disk) Write(p []byte) (int, error) {
	n := min(len(p), d.size-len(d.data))
	if d.data = append(d.data, p[:n]...); n < len(p) {
		return n, syscall.ENOSPC
	}
	return n, nil
}

func (d *disk) ReadAt(p []byte, at int64) (int, error) { return bytes.NewReader(d.data).ReadAt(p, at) }

func (*disk) Close() error { return nil }

func add(w *Writer, s *model.Snapshot) error {
	for _, e := range new(Splitter).Split(s) {
		if err := w.Add(e); err != nil {
			return err
		}
	}
	return nil
}

func opens(t testing.TB, file io.ReaderAt) *Reader {
	t.Helper()
	r, err := Open(file)
	labtest.Check(t, err)
	labtest.Check(t, r.Damage())
	return r
}

func TestEveryReadingComesBackInAnyOrder(t *testing.T) {
	file, n := &disk{size: 1 << 30}, 2*memberLines+10
	w := newWriter(file, "f", 1<<30)
	r := opens(t, file)
	for i := range n {
		labtest.Check(t, add(w, sample.Reading(i, i%4)))
		if i%50 != 0 && i != memberLines-1 {
			continue
		}
		// A reader follows the file as it grows.
		if _, err := r.Reading(len(r.Marks()) - 1); !r.Refresh() || len(r.Marks()) != i+1 || i > 0 && err != nil {
			t.Fatalf("after %d readings it sees %d: %v", i+1, len(r.Marks()), err)
		}
	}
	labtest.Check(t, w.Close())
	r.Refresh()
	for step := range n {
		seq := step * 191 % n
		if got, err := r.Reading(seq); err != nil || !reflect.DeepEqual(got, sample.Reading(seq, seq%4)) {
			t.Fatalf("reading %d: %+v, %v", seq, got, err)
		}
	}
	unpacked, err := gzip.NewReader(bytes.NewReader(file.data))
	labtest.Check(t, err)
	if text, err := io.ReadAll(unpacked); err != nil || bytes.Count(text, []byte("\n")) != n+1 {
		t.Errorf("plain gzip reads %d lines: %v", bytes.Count(text, []byte("\n")), err)
	}
}

// A full disk and kill -9 both cut the file at an arbitrary byte.
func TestAllButTheLastReadingSurvivesACut(t *testing.T) {
	for size := 150; size < 1500; size += 7 {
		file, written := &disk{size: size}, 0
		w := newWriter(file, "f", 1<<30)
		err := add(w, sample.Reading(0, 1))
		for ; err == nil; err = add(w, sample.Reading(written, 1)) {
			written++
		}
		if got := len(opens(t, file).Marks()); got < written || !errors.Is(err, syscall.ENOSPC) {
			t.Fatalf("cut at %d: %d of %d readings open; %v", size, got, written, err)
		}
	}
}

func TestFileIsPrivateCappedAndNeverOverwritten(t *testing.T) {
	path := filepath.Join(t.TempDir(), "f")
	w, err := Create(path, 8<<10)
	written := -1
	for ; err == nil; err = add(w, sample.Reading(written, 3)) {
		written++
	}
	labtest.Contains(t, err.Error(), "size cap")
	labtest.Check(t, w.Close())
	data, _ := os.ReadFile(path)
	info, _ := os.Stat(path)
	unpacked, _ := gzip.NewReader(bytes.NewReader(data))
	if _, err = io.ReadAll(unpacked); err != nil || len(data) > 8<<10 || info.Mode().Perm() != 0o600 || len(opens(t, bytes.NewReader(data)).Marks()) != written {
		t.Errorf("%d bytes, mode %v, %d readings: %v", len(data), info.Mode(), written, err)
	}
	if _, err = Create(path, 1<<20); err == nil || !strings.Contains(err.Error(), "never overwritten") {
		t.Errorf("got %v", err)
	}
}

func packed(text string) *bytes.Reader {
	var out bytes.Buffer
	w, _ := gzip.NewWriterLevel(&out, gzip.BestSpeed)
	_, _ = io.WriteString(w, text)
	_ = w.Close()
	return bytes.NewReader(out.Bytes())
}

const opening = `{"locktop_recording":1}` + "\n"

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		file *bytes.Reader
		want string
	}{
		{bytes.NewReader(nil), "not a locktop recording"}, {bytes.NewReader([]byte(opening)), "not a locktop recording"},
		{packed("-- MySQL dump\n"), "not a locktop recording"}, {packed(strings.Repeat("x", 1<<20)), "not a locktop recording"},
		{packed(`{"locktop_recording":3}` + "\n"), "upgrade locktop"}, {packed(opening + strings.Repeat("x", maxLine+1)), "more than 32 MB"},
		{packed(opening + `{"mark":{},"reading":{"sessions":[` + strings.Repeat("{},", maxObjects+1) + "{}]}}\n"), "more than 200,000 objects"},
	} {
		if _, err := Open(c.file); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("got %v, want %q", err, c.want)
		}
	}
	r, err := Open(packed(opening + `{"mark":{},"reading":{}}` + "\ngarbage\n"))
	if err != nil || len(r.Marks()) != 1 || r.Damage() == nil {
		t.Errorf("damage in the middle: %v", err)
	}
}

// testdata/format1.jsonl.gz was recorded from a real server. It must never be regenerated.
func TestFormat1OpensWhole(t *testing.T) {
	file, err := os.Open("testdata/format1.jsonl.gz")
	labtest.Check(t, err)
	defer file.Close()
	unpacked, err := gzip.NewReader(file)
	labtest.Check(t, err)
	text, err := io.ReadAll(unpacked)
	labtest.Check(t, err)
	r, worst := opens(t, file), diagnose.Root{}
	for _, mark := range r.Marks() {
		s, err := r.Reading(mark.Seq)
		labtest.Check(t, err)
		if g := diagnose.Analyze(s, model.DefaultLimits()); len(g.Roots) > 0 && g.Roots[0].Blocked >= worst.Blocked {
			worst = g.Roots[0]
		}
	}
	j := r.Journal()
	if len(r.Marks()) != bytes.Count(text, []byte(`{"mark"`)) || worst.Blocked != 57 || worst.Cause.Code != "idle-transaction" ||
		len(j.Kills) != 4 || len(j.Plans) == 0 || len(j.Details) == 0 || diagnose.PatternOf(&j.Deadlocks[0].Kept[0]).Code != "opposite-order" {
		t.Errorf("%d readings, worst %+v, %d kills", len(r.Marks()), worst, len(j.Kills))
	}
	// No name in the file may lose its meaning.
	for _, line := range bytes.Split(bytes.TrimSpace(text), []byte("\n"))[1:] {
		decoder := json.NewDecoder(bytes.NewReader(line))
		decoder.DisallowUnknownFields()
		labtest.Check(t, decoder.Decode(&Entry{}))
	}
}

func TestMemoryIsBounded(t *testing.T) {
	var m Memory
	var splitter Splitter
	for i := range mostReadings + 50 {
		s := sample.Reading(i, 0)
		s.Deadlocks = []model.Deadlock{sample.Deadlock(strconv.Itoa(i / 2))}
		for _, e := range splitter.Split(s) {
			m.Add(e)
		}
	}
	first, err := m.Reading(50)
	want := sample.Reading(50, 0)
	want.Deadlocks = []model.Deadlock{sample.Deadlock("25")}
	if _, gone := m.Reading(49); err != nil || gone == nil || !reflect.DeepEqual(first, want) {
		t.Errorf("the oldest kept: %+v, %v", first, err)
	}
	if g := m.Journal().Deadlocks; len(g) != 1 || len(g[0].Seen) != (mostReadings+50)/2 || len(g[0].Kept) != mostPerShape {
		t.Errorf("%d shapes, %d seen, %d kept", len(g), len(g[0].Seen), len(g[0].Kept))
	}
	m.size += mostBytes - 1000
	if m.Add(splitter.Split(sample.Reading(0, 0))[0]); len(m.Marks()) > 10 {
		t.Errorf("%d readings are kept past the size limit", len(m.Marks()))
	}
}

func FuzzOpen(f *testing.F) {
	f.Add(`{"mark":{"waiters":1},"reading":{"waits":[{"waiter":"1","blockers":["1"]}]}}` + "\n" + `{"deadlock":{"parties":[{}]}}` + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		_, _ = Open(strings.NewReader(text))
		r, err := Open(packed(opening + text))
		labtest.Check(t, err)
		for _, mark := range r.Marks() {
			if s, err := r.Reading(mark.Seq); err == nil {
				diagnose.Analyze(s, model.DefaultLimits())
			}
		}
	})
}

// BenchmarkDay writes a day at one reading a second, and opens it. In the busy
// day, 57 connections wait for a tenth of the time.
func BenchmarkDay(b *testing.B) {
	for name, waiters := range map[string]int{"quiet": 0, "busy": 57} {
		b.Run(name, func(b *testing.B) {
			file := &disk{size: 1 << 30}
			w := newWriter(file, "day", 1<<30)
			for i := range 86400 {
				labtest.Check(b, add(w, sample.Reading(i, waiters*max(1-i%3600/360, 0))))
			}
			var r *Reader
			for b.Loop() {
				r = opens(b, file)
			}
			var memory runtime.MemStats
			runtime.GC()
			runtime.ReadMemStats(&memory)
			b.ReportMetric(float64(len(file.data))/1e6, "file-MB")
			b.ReportMetric(float64(memory.HeapInuse-uint64(cap(file.data)))/1e6, "heap-MB")
			b.ReportMetric(float64(len(r.Marks())), "readings")
		})
	}
}
