package track

import "locktop/model"

// clients has the statement in which each connection last waited for one row, without its values.
type clients map[string]model.SQL

const maxClients = 1000

// learn notes the waiters of a sighting.
func (c clients) learn(now sighting) {
	for id, w := range now.waits {
		if _, known := c[id]; (known || len(c) < maxClients) && w.Lock.Kind == model.KindRow && w.session.Statement != "" {
			c[id] = model.SQL(w.session.Running().TaggedShape())
		}
	}
}

// common is the statement in which the only holder once waited, if all who wait now do so in the same one.
func (c clients) common(now sighting) model.SQL {
	if len(now.holders) != 1 || now.holders[0].inferred {
		return ""
	}
	statement := c[now.holders[0].ID]
	for id := range now.waits {
		if waitsIn := c[id]; waitsIn != "" && waitsIn != statement {
			return ""
		}
	}
	return statement
}
