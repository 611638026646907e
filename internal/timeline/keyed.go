package timeline

import (
	"bytes"
	"encoding/json"
	"slices"
)

// keyed is a map that JSON can hold whatever its key. Equal maps give equal text.
type keyed[K comparable, V any] map[K]V

type keyedEntry[K, V any] struct {
	Key   K
	Value V
}

func (m keyed[K, V]) MarshalJSON() ([]byte, error) {
	entries := make([]json.RawMessage, 0, len(m))
	for key, value := range m {
		entry, err := json.Marshal(keyedEntry[K, V]{key, value})
		if err != nil {
			return nil, err
		}
		entries = append(entries, entry)
	}
	slices.SortFunc(entries, func(a, b json.RawMessage) int { return bytes.Compare(a, b) })
	return json.Marshal(entries)
}

func (m *keyed[K, V]) UnmarshalJSON(text []byte) error {
	var entries []keyedEntry[K, V]
	err := json.Unmarshal(text, &entries)
	*m = make(keyed[K, V], len(entries))
	for _, entry := range entries {
		(*m)[entry.Key] = entry.Value
	}
	return err
}
