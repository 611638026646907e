package recording

import (
	"bytes"
	"encoding/binary"
	"hash/crc32"
	"sync"

	"github.com/klauspost/compress/flate"
)

// member packs one gzip member, a line at a time. A gzip.Writer would keep a
// megabyte for each server of a fleet, where this keeps only the latest text.
type member struct {
	lines, bytes int
	sum          uint32
	latest       []byte
}

var packers = sync.Pool{New: func() any {
	const level = 7
	packer, _ := flate.NewWriter(nil, level) // the level is valid
	return packer
}}

// add returns what to append to the file. That is enough to read the line back.
func (m *member) add(line []byte) []byte {
	var packed bytes.Buffer
	if m.lines == 0 {
		packed.Write(memberStart)
	}
	packer := packers.Get().(*flate.Writer)
	defer packers.Put(packer)
	packer.ResetDict(&packed, m.latest)
	_, _ = packer.Write(line) // a bytes.Buffer does not fail
	_ = packer.Flush()
	m.lines, m.bytes, m.sum = m.lines+1, m.bytes+len(line), crc32.Update(m.sum, crc32.IEEETable, line)
	// A line is most like the few before it, and deflate looks back 32 KB at most.
	kept := min(8*len(line), 32<<10)
	m.latest = append(m.latest, line[max(len(line)-kept, 0):]...)
	m.latest = append(m.latest[:0], m.latest[max(len(m.latest)-kept, 0):]...)
	return packed.Bytes()
}

// end returns the last block, which is empty, and the trailer.
func (m *member) end() []byte {
	packed := binary.LittleEndian.AppendUint32([]byte{1, 0, 0, 0xff, 0xff}, m.sum)
	packed = binary.LittleEndian.AppendUint32(packed, uint32(m.bytes))
	*m = member{}
	return packed
}
