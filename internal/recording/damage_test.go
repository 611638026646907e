package recording

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"os"
	"reflect"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"locktop/internal/lab/labtest"
	"locktop/internal/lab/sample"
)

func written(t *testing.T, from, until int, closed bool) []byte {
	file := &disk{size: 1 << 30}
	w := newWriter(file, "a file", 1<<30)
	for i := from; i < until; i++ {
		labtest.Check(t, add(w, sample.Reading(i, 1)))
	}
	if closed {
		labtest.Check(t, w.Close())
	}
	return file.data
}

// accounted fails unless each reading is as it was written, and any that is missing has left a gap.
func accounted(t *testing.T, what string, data []byte, whole *Reader) {
	t.Helper()
	r, err := Open(bytes.NewReader(data))
	if err != nil {
		labtest.Contains(t, err.Error(), "its beginning is damaged")
		return
	}
	original := map[time.Time]int{}
	for _, mark := range whole.Marks() {
		original[mark.At] = mark.Seq
	}
	for _, mark := range r.Marks() {
		got, err := r.Reading(mark.Seq)
		want, _ := whole.Reading(original[mark.At])
		if err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("%s: reading %d is altered: %v", what, mark.Seq, err)
		}
	}
	if len(r.Marks()) < len(whole.Marks()) && len(r.Journal().Gaps) == 0 {
		t.Fatalf("%s: %d of %d readings are left, and there is no gap", what, len(r.Marks()), len(whole.Marks()))
	}
}

func TestNoDamageIsSilent(t *testing.T) {
	old, err := os.ReadFile("testdata/format1.jsonl.gz")
	labtest.Check(t, err)
	later := written(t, 20, 25, true)
	for name, c := range map[string]struct{ first, rest []byte }{
		"a closed file": {written(t, 0, 10, true), nil}, "an open file": {written(t, 0, 10, false), nil},
		"a folder's file": {written(t, 0, 10, true), later}, "a file with no sums": {old, nil},
	} {
		whole := opens(t, bytes.NewReader(append(bytes.Clone(c.first), c.rest...)))
		for at := 0; at < len(c.first); at += len(c.first)/60 + 1 {
			flipped := bytes.Clone(c.first)
			flipped[at] ^= 1 << (at % 8)
			accounted(t, fmt.Sprintf("%s, with byte %d flipped", name, at), append(flipped, c.rest...), whole)
			// A last file that ends after a whole line is what a writer at work leaves.
			if cut := c.first[:at]; at > 0 && (c.rest != nil || !bytes.HasSuffix(cut, flushMark)) {
				accounted(t, fmt.Sprintf("%s, cut at byte %d", name, at), append(bytes.Clone(cut), c.rest...), whole)
			}
		}
	}
}

func TestAnEditedRecordingStillOpens(t *testing.T) {
	line, err := new(cursor).line(bytes.NewReader(written(t, 0, 1, true)), place{line: 1}, maxLine)
	labtest.Check(t, err)
	if marks := opens(t, packed(opening+strings.ReplaceAll(string(line), "db1", "db2"))).Marks(); len(marks) != 1 {
		t.Errorf("%d readings", len(marks))
	}
}

func TestADeletedFileOrFolderBeginsAgain(t *testing.T) {
	for name, remove := range map[string]func(*Folder) error{
		"the file":    func(f *Folder) error { return os.Remove(f.current.Path) },
		"the folder":  func(f *Folder) error { return os.RemoveAll(f.dir) },
		"its content": func(f *Folder) error { return os.Truncate(f.current.Path, 0) },
	} {
		f := openFolder(t, &Store{Keep: time.Hour, MaxSize: 1 << 30})
		labtest.Check(t, errors.Join(fill(f, 0, 3), remove(f), fill(f, 3, 6)))
		if err := (&Store{Dir: f.dir}).Open(); err == nil {
			t.Errorf("without %s, a second recorder gets in", name)
		}
		labtest.Check(t, f.Close())
		segments, _ := Segments(f.dir)
		if r := opens(t, Join(segments...)); len(r.Marks()) < 2 || len(r.Journal().Gaps) != 1 {
			t.Errorf("without %s: %d readings, and the gaps %+v", name, len(r.Marks()), r.Journal().Gaps)
		}
	}
}

type failsToClose struct{ disk }

func (*failsToClose) Close() error { return syscall.EIO }

func TestAFailureToCloseIsReported(t *testing.T) {
	for name, end := range map[string]func(*Folder) error{"the last": (*Folder).Close, "an hour's": func(f *Folder) error { return fill(f, 61, 62) }} {
		f := openFolder(t, &Store{Keep: time.Hour, MaxSize: 1 << 30})
		labtest.Check(t, fill(f, 0, 3))
		f.writer = newWriter(&failsToClose{disk{size: 1 << 20}}, "a file", 1<<30)
		if err := end(f); !errors.Is(err, syscall.EIO) {
			t.Errorf("%s file: %v", name, err)
		}
	}
}

func allocated(work func()) uint64 {
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	work()
	runtime.ReadMemStats(&after)
	return after.TotalAlloc - before.TotalAlloc
}

// FuzzRepeats repeats a piece of a line, which is how a small file asks for much memory.
func FuzzRepeats(f *testing.F) {
	f.Add(`{"mark":{},"reading":{"sessions":[`, `{},`, `{}]}}`, uint32(1_000_000))
	f.Add(`{"mark":{},"reading":{"waits":[{"blockers":[`, `"",`, `""]}]}}`, uint32(1_100_000))
	f.Add(`{"deadlock":{"parties":[`, `null,`, `{}]}}`, uint32(900_000))
	f.Add(``, `{"gap":{"from":"2026-01-05T00:00:00Z"}}`+"\n", `{}`, uint32(20_000))
	f.Fuzz(func(t *testing.T, head, piece, tail string, times uint32) {
		const maxText, maxMemory = 5 << 20, 1 << 30
		var file io.ReaderAt = packed(opening + head + strings.Repeat(piece, min(int(times), maxText/(len(piece)+1))) + tail + "\n")
		spent := allocated(func() {
			if r, err := Open(file); err == nil && len(r.Marks()) > 0 {
				_, _ = r.Reading(0) // it may not decode
			}
		})
		if spent > maxMemory {
			t.Errorf("it took %d MB", spent>>20)
		}
	})
}
