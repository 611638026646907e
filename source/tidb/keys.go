package tidb

import (
	"encoding/json"
	"hash/maphash"
	"strconv"
	"strings"

	"locktop/internal/innodb"
	"locktop/model"
)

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
