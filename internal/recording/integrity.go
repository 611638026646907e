package recording

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"math"
	"regexp"

	"github.com/klauspost/compress/gzip"
)

// gzip checks a member only at its end, and the last member of a file may have
// none. So each line ends with a checksum of its own. Older files lack those.
const (
	sumKey    = `,"crc":"`
	sumLength = len(sumKey + `01234567"}` + "\n")
)

// withSum ends a JSON object with its checksum and a newline.
func withSum(object []byte) []byte {
	body := object[:len(object)-1]
	return append(body, sumOf(body)...)
}

func sumOf(body []byte) []byte {
	return fmt.Appendf(nil, "%s%08x\"}\n", sumKey, crc32.ChecksumIEEE(body))
}

// checkSum knows a sum by its key or by its digits, since damage may have hit either.
func checkSum(line []byte) (present, right bool) {
	at := len(line) - sumLength
	if at < 0 {
		return false, false
	}
	tail := line[at:]
	right = bytes.Equal(tail, sumOf(line[:at]))
	return right || bytes.HasPrefix(tail, []byte(sumKey)) || sumDigits.Match(tail), right
}

var sumDigits = regexp.MustCompile(`[0-9a-f]{8}"}\n`)

// ending is how a member ends.
type ending int

const (
	unread ending = iota
	// closed has passed gzip's own check.
	closed
	// open is what a writer leaves while it works, and when it is killed. cutShort ends in the middle of a write.
	open
	cutShort
	broken
)

// flushMark ends every line that the writer has flushed.
var flushMark = []byte{0, 0, 0xff, 0xff}

// anyEnding is an empty last block, and a trailer of zeros.
var anyEnding = []byte{1, 0, 0, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0}

// endingOf unpacks the member at an offset.
func endingOf(file io.ReaderAt, offset int64) ending {
	rest := io.NewSectionReader(file, offset, math.MaxInt64-offset)
	if unpack(rest) == nil {
		return closed
	}
	// Only the last member of a file can be unfinished, but another file may follow.
	next, line, found := nextMember(file, offset)
	if found && !isHeader(line) {
		return broken
	}
	size := math.MaxInt64 - offset
	if found {
		size = next - offset
	}
	own := io.NewSectionReader(file, offset, size)
	if err := unpack(own); !errors.Is(err, io.ErrUnexpectedEOF) && !errors.Is(err, io.EOF) {
		return broken
	}
	end, _ := own.Seek(0, io.SeekCurrent) // a section always knows its place
	tail := make([]byte, len(flushMark))
	_, _ = own.ReadAt(tail, end-int64(len(tail))) // a shorter member has no mark
	// If the member stops between two writes, an ending fits it but for its checksum.
	ended := io.MultiReader(io.NewSectionReader(file, offset, size), bytes.NewReader(anyEnding))
	if bytes.Equal(tail, flushMark) && errors.Is(unpack(ended), gzip.ErrChecksum) {
		return open
	}
	return cutShort
}

// unpack takes on trust a member that is longer than locktop writes them. Reading it will find its end.
func unpack(member io.Reader) error {
	unpacker, err := gzip.NewReader(bufio.NewReader(member))
	if err != nil {
		return err
	}
	unpacker.Multistream(false)
	_, err = io.Copy(io.Discard, io.LimitReader(unpacker, memberBytes+maxLine))
	return err
}
