package recording

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"math"

	"github.com/klauspost/compress/gzip"
)

var errMemberEnd = errors.New("the member has ended")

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
			return nil, errLongEntry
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

// memberStart is how each member that locktop writes begins.
var memberStart = []byte{0x1f, 0x8b, 8, 0, 0, 0, 0, 0, 0, 0xff}

// nextMember finds the first member after an offset whose first line is an entry or a header.
func nextMember(file io.ReaderAt, after int64) (offset int64, firstLine []byte, found bool) {
	chunk := make([]byte, 64<<10)
	for offset = after + 1; ; {
		n, err := file.ReadAt(chunk, offset)
		at := bytes.Index(chunk[:n], memberStart)
		switch {
		case at < 0 && err != nil:
			return 0, nil, false
		case at < 0:
			offset += int64(n - len(memberStart))
			continue
		}
		offset += int64(at)
		if line, err := new(cursor).line(file, place{offset: offset}, maxLine); err == nil && json.Valid(line) {
			return offset, line, true
		}
		offset++
	}
}
