package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"math"
	"sync"

	"github.com/klauspost/compress/gzip"

	"locktop/internal/words"
	"locktop/model"
)

// Reader is the timeline in a recording. It keeps only the marks in memory.
type Reader struct {
	mu      sync.Mutex
	file    io.ReaderAt
	marks   []model.Mark
	places  []place
	journal model.Journal
	// end is the first line that has not been indexed.
	end    place
	damage error
	cursor cursor
}

// place is a line of the member that starts at an offset.
type place struct {
	offset int64
	line   int
}

var errForeign = errors.New("it is not a locktop recording, which is gzip and begins with a locktop_recording line")

// Open indexes a recording as far as it goes.
func Open(file io.ReaderAt) (*Reader, error) {
	r := &Reader{file: file}
	var h header
	first, err := r.cursor.line(file, place{}, 1<<10)
	switch {
	case err != nil, json.Unmarshal(first, &h) != nil, h.Format < 1:
		return nil, errForeign
	case h.Format > Format:
		return nil, fmt.Errorf("it is in format %d, and this locktop reads up to format %d; upgrade locktop", h.Format, Format)
	}
	r.cursor, r.end = cursor{}, place{line: 1}
	if r.Refresh(); errors.Is(r.damage, errOversized) {
		return nil, r.damage
	}
	return r, nil
}

// Refresh indexes what has been appended, and reports whether there was any.
func (r *Reader) Refresh() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	grown := false
	for c := (cursor{}); r.damage == nil; {
		line, err := c.line(r.file, r.end, maxLine)
		if err == nil {
			err = r.index(line)
		}
		switch {
		case err == nil:
			r.end.line++
			grown = true
		case errors.Is(err, errMemberEnd):
			r.end = place{offset: c.offset()}
		case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
			return grown // its writer is still at work, or was cut off
		case errors.Is(err, errOversized):
			r.damage = err
		default:
			r.damage = fmt.Errorf("the recording is damaged after %s, and the rest cannot be read: %w", words.Count(len(r.marks), "reading"), err)
		}
	}
	return grown
}

func (r *Reader) index(line []byte) error {
	var e Entry
	if before, _, ok := bytes.Cut(line, []byte(`,"reading":`)); ok && bytes.HasPrefix(line, []byte(`{"mark":`)) {
		line = append(line[:len(before)], '}')
	}
	if err := json.Unmarshal(line, &e); err != nil {
		return err
	}
	if e.Mark == nil {
		note(&r.journal, e)
		return nil
	}
	if e.Mark.Seq = len(r.marks); e.Mark.Seq > 0 && r.marks[e.Mark.Seq-1].Run == e.Mark.Run {
		e.Mark.Run = r.marks[e.Mark.Seq-1].Run // to share its string
	}
	r.marks, r.places = append(r.marks, *e.Mark), append(r.places, r.end)
	return nil
}

// Damage says why the recording cannot be read to its end, or is nil.
func (r *Reader) Damage() error {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.damage
}

// Marks lists the readings.
func (r *Reader) Marks() []model.Mark {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.marks
}

// Journal is everything beside the readings.
func (r *Reader) Journal() model.Journal {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.journal
}

// Reading decodes one reading. It is quickest in order.
func (r *Reader) Reading(seq int) (*model.Snapshot, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if seq < 0 || seq >= len(r.places) {
		return nil, ErrNoReading
	}
	line, err := r.cursor.line(r.file, r.places[seq], maxLine)
	if err != nil { // the cursor may have met the end of a file that has since grown
		r.cursor = cursor{}
		line, err = r.cursor.line(r.file, r.places[seq], maxLine)
	}
	var e Entry
	if err == nil {
		err = json.Unmarshal(line, &e)
	}
	if err == nil && e.Reading == nil {
		err = ErrNoReading
	}
	if err != nil {
		return nil, fmt.Errorf("reading %d of the recording is damaged: %w", seq+1, err)
	}
	return e.Reading, nil
}

var (
	errMemberEnd = errors.New("the member has ended")
	errOversized = fmt.Errorf("it holds an entry of more than %d MB, which locktop never writes", maxLine>>20)
)

// cursor reads lines forward through a member.
type cursor struct {
	at       place
	section  *io.SectionReader
	packed   *bufio.Reader
	unpacker gzip.Reader
	lines    *bufio.Reader
	buffer   []byte
}

// offset is where the next member starts, once this one has ended.
func (c *cursor) offset() int64 {
	read, _ := c.section.Seek(0, io.SeekCurrent)
	return c.at.offset + read - int64(c.packed.Buffered())
}

// line is valid until the next call.
func (c *cursor) line(file io.ReaderAt, want place, limit int) ([]byte, error) {
	if c.section == nil || c.at.offset != want.offset || c.at.line > want.line {
		if c.packed == nil {
			c.packed, c.lines = bufio.NewReaderSize(nil, 32<<10), bufio.NewReaderSize(nil, 64<<10)
		}
		c.at, c.section = place{offset: want.offset}, io.NewSectionReader(file, want.offset, math.MaxInt64-want.offset)
		c.packed.Reset(c.section)
		if err := c.unpacker.Reset(c.packed); err != nil {
			c.section = nil
			return nil, err
		}
		c.unpacker.Multistream(false)
		c.lines.Reset(&c.unpacker)
	}
	for c.buffer = c.buffer[:0]; c.at.line <= want.line; {
		part, err := c.lines.ReadSlice('\n')
		if c.at.line == want.line {
			c.buffer = append(c.buffer, part...)
		}
		switch {
		case len(c.buffer) > limit:
			return nil, errOversized
		case err == nil:
			c.at.line++
		case errors.Is(err, io.EOF):
			return nil, errMemberEnd
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
	return c.buffer, nil
}
