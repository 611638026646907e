package recording

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"sync"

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
	end place
	// memberMarks is how many marks there were before end's member.
	memberMarks int
	// lost is set from a damaged member until the next reading, which ends the gap.
	lost   bool
	damage error
	cursor cursor
}

// place is a line of the member that starts at an offset.
type place struct {
	offset int64
	line   int
}

var errForeign = errors.New("it is not a locktop recording, which is gzip and begins with a locktop_recording line")

// Open indexes a recording as far as it goes. It may be several, one after the other.
func Open(file io.ReaderAt) (*Reader, error) {
	r := &Reader{file: file}
	first, err := new(cursor).line(file, place{}, 1<<10)
	if err != nil || !isHeader(first) {
		// The damage may be in the header itself.
		_, later, found := nextMember(io.NewSectionReader(file, 0, 2*memberBytes), 0)
		if !found || !isHeader(later) && !bytes.HasPrefix(later, markPrefix) {
			return nil, errForeign
		}
	}
	r.Refresh()
	if _, tooNew := errors.AsType[newerFormat](r.damage); tooNew || errors.Is(r.damage, errOversized) {
		return nil, r.damage
	}
	return r, nil
}

var markPrefix = []byte(`{"mark":`)

func isHeader(line []byte) bool {
	var h header
	return bytes.HasPrefix(line, []byte(`{"locktop_recording"`)) && json.Unmarshal(line, &h) == nil && h.Format >= 1
}

type newerFormat int

func (n newerFormat) Error() string {
	return fmt.Sprintf("it is in format %d, and this locktop reads up to format %d; upgrade locktop", int(n), Format)
}

// Refresh indexes what has been appended, and reports whether there was any.
func (r *Reader) Refresh() bool {
	r.mu.Lock()
	defer r.mu.Unlock()
	grown := false
	for c := (cursor{}); ; {
		line, err := c.line(r.file, r.end, maxLine)
		if err == nil {
			err = r.index(line)
		}
		_, tooNew := errors.AsType[newerFormat](err)
		switch {
		case err == nil:
			r.end.line++
			grown = true
		case errors.Is(err, errMemberEnd):
			r.end, r.memberMarks = place{offset: c.offset()}, len(r.marks)
		case tooNew, errors.Is(err, errOversized):
			r.damage = err
			return grown
		case !r.skipMember(err):
			return grown
		default:
			c = cursor{}
		}
	}
}

// skipMember goes on after a member that does not end well, and reports false if nothing follows it.
func (r *Reader) skipMember(cause error) bool {
	offset, line, found := nextMember(r.file, r.end.offset)
	cutOff := errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF)
	// A writer that is still at work, or was killed, leaves its last member open.
	if intact := !found && cutOff || found && isHeader(line); !intact {
		r.dropUnreadable()
		r.lost = true
		r.damage = fmt.Errorf("the recording is damaged after %s (%w); what cannot be read is shown as a gap", words.Count(len(r.marks), "reading"), cause)
		if n := len(r.marks); n > 0 {
			r.journal.Gaps = model.WithGap(r.journal.Gaps, model.Gap{From: r.marks[n-1].At, Until: r.marks[n-1].At, Reason: damaged})
		}
	}
	if found {
		r.end, r.memberMarks = place{offset: offset}, len(r.marks)
	}
	return found
}

const damaged = "this part of the recording is damaged"

// dropUnreadable forgets the damaged member's readings from the first that does not decode.
func (r *Reader) dropUnreadable() {
	for seq := r.memberMarks; seq < len(r.marks); seq++ {
		s, err := r.decode(seq)
		if err != nil || !s.TakenAt.Equal(r.marks[seq].At) {
			r.marks, r.places = r.marks[:seq:seq], r.places[:seq:seq]
		}
	}
}

func (r *Reader) index(line []byte) error {
	if before, _, ok := bytes.Cut(line, []byte(`,"reading":`)); ok && bytes.HasPrefix(line, markPrefix) {
		line = append(line[:len(before)], '}')
	}
	var e struct {
		header
		Entry
	}
	switch err := json.Unmarshal(line, &e); {
	case err != nil:
		return err
	case e.Format > Format:
		return newerFormat(e.Format)
	case e.Mark == nil:
		note(&r.journal, e.Entry)
		return nil
	}
	if e.Mark.Seq = len(r.marks); e.Mark.Seq > 0 {
		before := r.marks[e.Mark.Seq-1]
		if before.Run == e.Mark.Run {
			e.Mark.Run = before.Run // to share its string
		}
		if r.lost {
			r.journal.Gaps = model.WithGap(r.journal.Gaps, model.Gap{From: before.At, Until: e.Mark.At, Reason: damaged})
		}
	}
	r.marks, r.places, r.lost = append(r.marks, *e.Mark), append(r.places, r.end), false
	return nil
}

// Damage says why a part of the recording cannot be read, or is nil.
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
	return r.decode(seq)
}

func (r *Reader) decode(seq int) (*model.Snapshot, error) {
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
