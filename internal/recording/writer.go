package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"time"

	"locktop/internal/reason"
	"locktop/model"
)

// A reader must unpack a member from its start, so members stay small.
const (
	memberLines = 256
	memberBytes = 2 << 20
)

// Writer appends entries to a recording. After an error it writes nothing more.
type Writer struct {
	// BegunAgain is called, if it is set, when the file has been deleted and made again.
	BegunAgain func()

	file io.WriteCloser
	name string
	// created identifies a file on disk, which was made at began.
	created fs.FileInfo
	began   time.Time
	maxSize int64
	// room is what is left under the cap.
	room, written int64
	err           error

	mode   fs.FileMode
	member member
}

// Create starts a private file, which must not exist and will not pass maxSize.
func Create(path string, maxSize int64) (*Writer, error) { return create(path, maxSize, privateFile) }

func create(path string, maxSize int64, mode fs.FileMode) (*Writer, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return nil, fmt.Errorf("%s exists, and a recording is never overwritten; choose another name", path)
	} else if err != nil {
		return nil, fmt.Errorf("cannot record: %w", err)
	}
	_ = file.Chmod(mode) // whatever the umask; a file system without modes stays private
	w := newWriter(file, path, maxSize)
	w.mode = mode
	w.created, _ = file.Stat() // without it, only a deletion goes unnoticed
	return w, w.err
}

func newWriter(file io.WriteCloser, name string, maxSize int64) *Writer {
	const trailer = 16 // room to close the last member
	w := &Writer{file: file, name: name, maxSize: maxSize, room: maxSize - trailer, began: time.Now()}
	w.err = w.write(header{Format: Format, Created: time.Now().UTC()})
	return w
}

// Add writes an entry through to the file.
func (w *Writer) Add(e Entry) error {
	if w.err == nil {
		w.err = w.checkOnDisk()
	}
	if w.err == nil {
		w.err = w.write(e)
	}
	return w.err
}

var errReplaced = errors.New("the file has been emptied or replaced")

// checkOnDisk makes the file again if it has been deleted, for writes to the old one would succeed and reach nobody.
func (w *Writer) checkOnDisk() error {
	if w.created == nil {
		return nil
	}
	now, err := os.Stat(w.name)
	if err == nil && (!os.SameFile(now, w.created) || now.Size() < w.written) {
		w.member = member{}
		return fmt.Errorf("recording to %s has stopped: %w", w.name, errReplaced)
	}
	if !errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	_ = os.MkdirAll(filepath.Dir(w.name), 0o700) // Create reports a folder that is not there
	again, err := create(w.name, w.maxSize, w.mode)
	if err != nil {
		return err
	}
	_, _ = w.endMember(), w.file.Close() // it may only have been moved
	lost := model.Gap{From: w.began, Until: time.Now(), Reason: reason.FileMoved}
	again.BegunAgain, again.began = w.BegunAgain, w.began
	*w = *again
	if w.BegunAgain != nil {
		w.BegunAgain()
	}
	return w.write(Entry{Gap: &lost})
}

func (w *Writer) write(value any) error {
	line, err := json.Marshal(value)
	switch {
	case err != nil:
		return err
	case len(line)+sumLength > maxLine, checkItems(line) != nil:
		return fmt.Errorf("recording to %s has stopped: a reading is too large to be read back", w.name)
	case w.member.bytes > memberBytes || w.member.lines >= memberLines || int64(len(line))*2 > w.room:
		// Near the cap every line is a member, so that the file ends whole.
		if err = w.endMember(); err != nil {
			return err
		}
	}
	packed := w.member.add(withSum(line))
	if int64(len(packed)) > w.room {
		w.member = member{}
		return fmt.Errorf("recording to %s has stopped at its size cap; --max-size raises that", w.name)
	}
	return w.flush(packed)
}

func (w *Writer) endMember() error {
	if w.member.lines == 0 {
		return nil
	}
	return w.flush(w.member.end())
}

func (w *Writer) flush(packed []byte) error {
	w.room, w.written = w.room-int64(len(packed)), w.written+int64(len(packed))
	if _, err := w.file.Write(packed); err != nil {
		w.member = member{}
		return fmt.Errorf("recording has stopped, and what was written still opens: %w", err)
	}
	return nil
}

// Close ends the file.
func (w *Writer) Close() error {
	var missing error
	if w.err == nil {
		missing = w.checkOnDisk()
	}
	return errors.Join(missing, w.endMember(), w.file.Close())
}

// WriteNew writes a private file, which must not exist.
func WriteNew(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = file.Write(data)
	return errors.Join(err, file.Close())
}

// recordingOf is a whole recording of one entry.
func recordingOf(e Entry) []byte {
	var file memoryFile
	w := newWriter(&file, "memory", math.MaxInt64)
	_, _ = w.Add(e), w.Close() // memory does not fail
	return file.Bytes()
}

type memoryFile struct{ bytes.Buffer }

func (*memoryFile) Close() error { return nil }
