package tidb

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"slices"
	"strconv"
	"strings"

	"locktop/internal/innodb"
	"locktop/internal/link"
	"locktop/model"
)

// A lock call that has lasted this long is a wait, even if TiKV lists none.
const settledSeconds = 2

type lockWait struct {
	waiter, holder, key, keyInfo string
	hasDigest                    bool
}

func (r *reading) readLockWaits(ctx context.Context) {
	var waits []lockWait
	position := map[[2]string]int{}
	err := r.withLaterColumns(", key_info", func(later string) error {
		return r.conn.Each(ctx, "SELECT `key`, trx_id, current_holding_trx_id, sql_digest"+later+" FROM information_schema.data_lock_waits", func(row link.Row) {
			w := lockWait{row.Text("trx_id"), row.Text("current_holding_trx_id"), strings.ToLower(row.Text("key")), row.Text("key_info"), row.Text("sql_digest") != ""}
			// After a second, a wait is listed again as a lock being resolved, with no digest.
			if at, seen := position[[2]string{w.waiter, w.key}]; !seen {
				position[[2]string{w.waiter, w.key}], waits = len(waits), append(waits, w)
			} else if w.hasDigest {
				waits[at] = w
			}
		})
	})
	if err != nil {
		r.fail("data_lock_waits", err, needProcess, model.SectionWaits)
		if link.Denied(err) { // the other tables then show only this account's own rows
			r.fail("others' transactions", err, needProcess, model.SectionTransactions, model.SectionMetadata)
		}
		return
	}
	for _, w := range waits {
		s, holder := r.transaction(w.waiter), r.transaction(w.holder)
		if s.wait == nil {
			s.wait = &model.Wait{Waiter: s.ID, Lock: describeKey(w.key, w.keyInfo), Seconds: s.waited}
			if s.waited == 0 && !s.Idle {
				s.wait.Seconds = s.Seconds
			}
		}
		if holder != s && !slices.Contains(s.wait.Blockers, holder.ID) {
			s.wait.Blockers = append(s.wait.Blockers, holder.ID)
		}
	}
	waiting := int64(0)
	for _, s := range r.sessions {
		if s.wait == nil && s.waited >= settledSeconds {
			s.wait = &model.Wait{Waiter: s.ID, Lock: model.Lock{Kind: model.KindRow}, Seconds: s.waited}
			r.add(model.Notice{
				Section: model.SectionWaits, Problem: "TiKV does not list every wait: a store that fails to answer is skipped in silence",
				Fix: "Check that every TiKV store is up.",
			})
		}
		if s.wait != nil {
			waiting++
		}
	}
	r.snap.Counters.Waiting = &waiting
}

// keyInfo is the KEY_INFO column, of which only the table's id is always there.
type keyInfo struct {
	Schema      string   `json:"db_name"`
	Table       string   `json:"table_name"`
	TableID     int64    `json:"table_id"`
	Partition   string   `json:"partition_name"`
	Index       string   `json:"index_name"`
	IndexValues []string `json:"index_values"`
	Handle      string   `json:"handle_value"`
}

// A key holds values, and a plain hash of a short one could be searched for.
var placeSeed = maphash.MakeSeed()

func describeKey(key, info string) model.Lock {
	key = strings.ToLower(key)
	lock := model.Lock{Kind: model.KindRow, Mode: "X,REC_NOT_GAP", Place: strconv.FormatUint(maphash.String(placeSeed, key), 36), Key: "key=0x" + key}
	var k keyInfo
	if json.Unmarshal([]byte(info), &k) != nil {
		k = decodeRowKey(key)
	}
	lock.Partition, lock.Index = k.Partition, k.Index
	switch {
	case k.Table != "":
		lock.Object = strings.TrimPrefix(k.Schema+"."+k.Table, ".")
	case k.TableID != 0:
		lock.Object = "table#" + strconv.FormatInt(k.TableID, 10)
	}
	switch {
	case len(k.IndexValues) > 0:
		for i, value := range k.IndexValues {
			k.IndexValues[i] = literal(value)
		}
		lock.Key = innodb.Tuple(k.IndexValues)
	case k.Handle != "":
		lock.Key = "handle=" + literal(k.Handle)
	}
	return lock
}

// literal quotes what is not a number: KEY_INFO gives every value as a string.
func literal(value string) string {
	if _, err := strconv.ParseInt(value, 10, 64); err == nil {
		return value
	}
	return "'" + strings.ReplaceAll(value, "'", "''") + "'"
}

// decodeRowKey reads "t", a table id, and for a row "_r" and an integer handle.
// Both numbers are big-endian with the sign bit flipped.
func decodeRowKey(hex string) (k keyInfo) {
	number := func(digits string) int64 {
		n, _ := strconv.ParseUint(digits, 16, 64)
		return int64(n ^ 1<<63)
	}
	if len(hex) >= 18 && strings.HasPrefix(hex, "748") {
		k.TableID = number(hex[2:18])
	}
	if len(hex) == 38 && hex[18:22] == "5f72" {
		k.Handle = strconv.FormatInt(number(hex[22:]), 10)
	}
	return k
}
