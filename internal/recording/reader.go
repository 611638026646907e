package recording

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"slices"
	"sync"
	"time"

	"locktop/internal/reason"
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
	gaps    []model.Gap
	// sightings are the places of the deadlocks, by the time of the reading that first showed them.
	sightings map[int64][]place

	// end is the first line that has not been indexed, and ending is how its member ends, once that has mattered.
	end    place
	ending ending
	// summed is set when that member's lines have checksums.
	summed bool
	// seenUntil is the time of the last reading, or else of the file's start.
	seenUntil time.Time
	// lost says why readings may be missing since then. The next reading ends that gap.
	lost model.Reason
	// endsShort is set while the file ends in the middle of a write, which may yet be finished.
	endsShort bool
	damage    error
	cursor    cursor

	// entries counts them all. unweighed is the size of those that the journal has taken since it was last weighed.
	entries, unweighed int
}

// place is a line of the member that starts at an offset.
type place struct {
	offset int64
	line   int
}

var errForeign = errors.New("it is not a locktop recording, which is gzip and begins with a locktop_recording line; or its beginning is damaged")

// Open indexes a recording as far as it goes. It may be several, one after the other.
func Open(file io.ReaderAt) (*Reader, error) {
	r := &Reader{file: file, sightings: map[int64][]place{}}
	first, err := new(cursor).line(file, place{}, 1<<10)
	if _, unreadable := errors.AsType[*fs.PathError](err); unreadable {
		return nil, err
	}
	if err != nil || !isHeader(first) {
		// The damage may be in the header itself.
		_, later, found := nextMember(io.NewSectionReader(file, 0, 2*memberBytes), 0)
		if !found || !isHeader(later) && !bytes.HasPrefix(later, markPrefix) {
			return nil, errForeign
		}
	}
	r.Refresh()
	if refusesFile(r.damage) {
		return nil, r.damage
	}
	if r.entries == 0 {
		return nil, errForeign
	}
	return r, nil
}

// IsOne reports whether a path is a recorder's folder, or a file that begins as a recording does.
func IsOne(path string) bool {
	info, err := os.Stat(path)
	if err != nil || !info.Mode().IsRegular() { // a pipe can be read only once
		tracks, _ := Tracks(path)
		return err == nil && info.IsDir() && len(tracks) > 0
	}
	file := Join(Segment{Path: path})
	defer file.Close()
	first, err := new(cursor).line(file, place{}, 1<<10)
	return err == nil && isHeader(first)
}

func refusesFile(err error) bool {
	_, tooNew := errors.AsType[newerFormat](err)
	_, tooLarge := errors.AsType[pastLimit](err)
	return tooNew || tooLarge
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
	r.endsShort = false
	for c := (cursor{}); !refusesFile(r.damage); {
		line, err := c.line(r.file, r.end, maxLine)
		if err == nil {
			err = r.take(line, c.offset())
		}
		switch {
		case err == nil:
			r.end.line++
			grown = true
		case errors.Is(err, errMemberEnd):
			r.end, r.ending = place{offset: c.offset()}, unread
		case refusesFile(err):
			r.damage = err
		case !r.skipMember(err):
			r.endsShort = r.endsShort || len(c.buffer) > 0
			return grown
		default:
			c = cursor{}
		}
	}
	return grown
}

var errAltered = errors.New("a checksum does not match")

// take indexes a line that is known to be as it was written. So many packed bytes have been read.
func (r *Reader) take(line []byte, packed int64) error {
	summed, right := checkSum(line)
	if r.end.line == 0 {
		r.summed = summed
	}
	if !right && !r.trusts(line) {
		return errAltered
	}
	switch r.entries++; {
	case r.entries > maxEntries:
		return errManyEntries
	case r.entries > denseEntries && int64(r.entries)*minBytesPerEntry > packed:
		return errDense
	}
	if err := checkItems(line); err != nil {
		return err
	}
	return r.index(line)
}

// trusts judges a line that has no right checksum of its own by how its member ends.
func (r *Reader) trusts(line []byte) bool {
	if r.ending == unread {
		r.ending = endingOf(r.file, r.end.offset)
	}
	// In a closed member, a wrong sum means that somebody has edited the line and packed it again.
	return r.ending == closed || r.ending != broken && !r.summed && json.Valid(line)
}

// skipMember goes on after a member that does not end well, and reports false if nothing follows it.
func (r *Reader) skipMember(cause error) bool {
	offset, _, found := nextMember(r.file, r.end.offset)
	ranOut := errors.Is(cause, io.EOF) || errors.Is(cause, io.ErrUnexpectedEOF)
	if ranOut && !found && !r.memberBegun() {
		return false
	}
	_, malformed := errors.AsType[badEntry](cause)
	switch ending := endingOf(r.file, r.end.offset); {
	case ending == broken, ending == closed && !ranOut, errors.Is(cause, errAltered), malformed:
		r.lost = reason.Damaged
		r.damage = fmt.Errorf("the recording is damaged after %s (%w); what cannot be read is shown as a gap", words.Count(len(r.marks), "reading"), cause)
	case found:
		r.lost = cmp.Or(r.lost, reason.CutOff)
	default:
		r.endsShort = ending == cutShort
	}
	if found {
		r.end, r.ending = place{offset: offset}, unread
	}
	return found
}

func (r *Reader) memberBegun() bool {
	n, _ := r.file.ReadAt(make([]byte, 1), r.end.offset) // the count tells
	return n > 0
}

// badEntry is a whole line that is not an entry.
type badEntry struct{ error }

func (r *Reader) index(line []byte) error {
	if before, _, ok := bytes.Cut(line, []byte(`,"reading":`)); ok && bytes.HasPrefix(line, markPrefix) {
		line = append(line[:len(before)], '}')
	}
	var e struct {
		header
		Entry
	}
	err := json.Unmarshal(line, &e)
	if err == nil && (e.Deadlock != nil || e.Kill != nil) {
		err = decodeEntry(line, &e.Entry)
	}
	if err != nil {
		return badEntry{err}
	}
	switch {
	case e.Format > Format:
		return newerFormat(e.Format)
	case e.Mark != nil:
		r.addMark(*e.Mark)
	case e.Gap != nil:
		r.addGap(*e.Gap)
	case e.Format > 0:
		r.seenUntil = cmp.Or(r.seenUntil, e.Created)
	default:
		return r.addNote(e.Entry, weigh(line))
	}
	return nil
}

func (r *Reader) addMark(mark model.Mark) {
	mark.Seq = len(r.marks)
	if mark.Seq > 0 && r.marks[mark.Seq-1].Run == mark.Run {
		mark.Run = r.marks[mark.Seq-1].Run // to share its string
	}
	if !r.lost.IsZero() {
		gap := model.Gap{From: r.seenUntil, Until: mark.At, Reason: r.lost}
		if gap.From.IsZero() || gap.From.After(mark.At) {
			gap.From = mark.At
		}
		r.addGap(gap)
	}
	r.marks, r.places = append(r.marks, mark), append(r.places, r.end)
	r.seenUntil, r.lost = mark.At, model.Reason{}
}

// addGap changes the list in place, for there can be many. Journal hands out a copy.
func (r *Reader) addGap(gap model.Gap) {
	last := max(len(r.gaps)-1, 0)
	r.gaps = append(r.gaps[:last], model.WithGap(r.gaps[last:], gap)...)
}

func (r *Reader) addNote(e Entry, weight int) error {
	if e.Deadlock != nil {
		seen := e.Deadlock.Seen.UnixNano()
		r.sightings[seen] = append(r.sightings[seen], r.end)
	}
	note(&r.journal, e)
	r.unweighed += weight
	if r.unweighed < maxJournal/4 {
		return nil
	}
	r.unweighed = 0
	return checkJournal(r.journal)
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
	journal := r.journal
	journal.Gaps = slices.Clone(r.gaps)
	if (!r.lost.IsZero() || r.endsShort) && !r.seenUntil.IsZero() {
		journal.Gaps = model.WithGap(journal.Gaps, model.Gap{From: r.seenUntil, Until: r.seenUntil, Reason: cmp.Or(r.lost, reason.CutOff)})
	}
	return journal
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

// Deadlocks are those that a reading was the first to show.
func (r *Reader) Deadlocks(seq int) []model.Deadlock {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.deadlocks(seq)
}

func (r *Reader) deadlocks(seq int) (deadlocks []model.Deadlock) {
	for _, at := range r.sightings[r.marks[seq].At.UnixNano()] {
		e, err := r.entryAt(at)
		// Each of a folder's files begins with the latest deadlock again.
		if err == nil && e.Deadlock != nil && !slices.ContainsFunc(deadlocks, func(d model.Deadlock) bool { return d.ID == e.Deadlock.ID }) {
			deadlocks = append(deadlocks, e.Deadlock.Deadlock)
		}
	}
	return deadlocks
}

func (r *Reader) decode(seq int) (*model.Snapshot, error) {
	deadlocks := r.deadlocks(seq)
	e, err := r.entryAt(r.places[seq])
	if err == nil && e.Reading == nil {
		err = ErrNoReading
	}
	if err != nil {
		return nil, fmt.Errorf("reading %d of the recording is damaged: %w", seq+1, err)
	}
	e.Reading.Deadlocks = deadlocks
	return e.Reading, nil
}

func (r *Reader) entryAt(at place) (e Entry, err error) {
	line, err := r.cursor.line(r.file, at, maxLine)
	if err != nil { // the cursor may have met the end of a file that has since grown
		r.cursor = cursor{}
		line, err = r.cursor.line(r.file, at, maxLine)
	}
	if err == nil {
		err = decodeEntry(line, &e)
	}
	return e, err
}
