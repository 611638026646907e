package recording

import (
	"cmp"
	"encoding/json"
	"errors"
	"sync"

	"github.com/klauspost/compress/s2"

	"locktop/model"
)

// Memory keeps the most recent readings within both of these.
const (
	mostReadings = 3600
	mostBytes    = 8 << 20
)

// Memory is a timeline of recent readings, kept compressed. Its zero value is empty.
type Memory struct {
	// Readings, if it is set, keeps fewer than the usual number.
	Readings int
	// LatestOnly keeps only the marks of the others.
	LatestOnly bool

	// sighted are the deadlocks of the next reading. Only whoever adds the readings uses it.
	sighted []model.Deadlock

	mu      sync.Mutex
	marks   []model.Mark
	packed  [][]byte
	size    int
	latest  *model.Snapshot
	journal model.Journal
}

// Add keeps an entry, and forgets the oldest readings to make room.
func (m *Memory) Add(e Entry) {
	var packed []byte
	if e.Deadlock != nil {
		m.sighted = append(m.sighted, e.Deadlock.Deadlock)
	}
	if e.Reading != nil {
		e.Reading = new(*e.Reading)
		e.Reading.Deadlocks, m.sighted = m.sighted, nil
	}
	if e.Reading != nil && !m.LatestOnly {
		text, _ := json.Marshal(e.Reading) // the model holds nothing that cannot be encoded
		packed = append(packed, s2.Encode(nil, text)...)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	if e.Reading == nil {
		note(&m.journal, e)
		if len(m.marks) > 0 {
			forget(&m.journal, m.marks[0].At)
		}
		return
	}
	mark := *e.Mark
	if len(m.marks) > 0 {
		mark.Seq = m.marks[len(m.marks)-1].Seq + 1
	}
	m.marks, m.packed, m.size, m.latest = append(m.marks, mark), append(m.packed, packed), m.size+cap(packed), e.Reading
	for len(m.marks) > cmp.Or(m.Readings, mostReadings) || m.size > mostBytes && len(m.marks) > 2 {
		m.size -= cap(m.packed[0])
		m.packed[0] = nil
		m.marks, m.packed = m.marks[1:], m.packed[1:]
	}
}

// Marks lists the readings that are still kept.
func (m *Memory) Marks() []model.Mark {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.marks
}

// Journal is everything beside the readings.
func (m *Memory) Journal() model.Journal {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.journal
}

// ErrNoReading means that a timeline does not have, or no longer has, a reading.
var ErrNoReading = errors.New("that reading is not kept")

// Reading returns one of the readings that Marks lists.
func (m *Memory) Reading(seq int) (*model.Snapshot, error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if len(m.marks) == 0 || seq < m.marks[0].Seq || seq >= m.marks[0].Seq+len(m.marks) {
		return nil, ErrNoReading
	}
	at := seq - m.marks[0].Seq
	if at == len(m.marks)-1 {
		return m.latest, nil
	}
	if m.LatestOnly {
		return nil, ErrNoReading
	}
	text, err := s2.Decode(nil, m.packed[at])
	if err != nil {
		return nil, err
	}
	snapshot := &model.Snapshot{}
	return snapshot, json.Unmarshal(text, snapshot)
}
