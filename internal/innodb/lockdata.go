package innodb

import (
	"encoding/binary"
	"encoding/hex"
	"regexp"
	"strconv"
	"strings"

	"locktop/model"
)

var lockDataValue = regexp.MustCompile(`'(?:[^'\\]|''|\\.)*'?|[^, ]+`)

// DecodeLockData names the values in the LOCK_DATA column of the server's lock
// tables, which prints integers and strings, and anything else as it is stored.
func DecodeLockData(index Index, data string, source ColumnSource) string {
	if data == "supremum pseudo-record" {
		return model.Supremum
	}
	values := lockDataValue.FindAllString(data, -1)
	columns := source(index)
	if len(columns) == 0 || len(columns) > len(values) {
		return Tuple(values)
	}
	pairs := make([]string, len(columns))
	for i, c := range columns {
		value := values[i]
		if stored := storedBytes(c, value); stored != nil {
			if decoded, ok := decodeValue(c, Field{Bytes: stored}); ok {
				value = decoded
			}
		}
		if text, quoted := strings.CutSuffix(value, "'"); quoted && strings.HasPrefix(c.Type, "char") {
			value = strings.TrimRight(text, " ") + "'"
		}
		pairs[i] = c.Name + "=" + value
	}
	return Tuple(pairs)
}

// storedBytes returns nil for a value that is already printed as itself.
func storedBytes(c Column, value string) []byte {
	if digits, ok := strings.CutPrefix(value, "0x"); ok {
		stored, _ := hex.DecodeString(digits)
		return stored
	}
	n, err := strconv.ParseUint(value, 10, 32)
	stored := binary.BigEndian.AppendUint32(nil, uint32(n))
	switch {
	case err != nil:
	case c.Type == "date":
		stored[1] |= 0x80
		return stored[1:]
	case strings.HasPrefix(c.Type, "year"):
		return stored[3:]
	case strings.HasPrefix(c.Type, "enum"):
		return stored[2:]
	}
	return nil
}
