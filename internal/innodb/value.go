package innodb

import (
	"encoding/binary"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

var integerSizes = map[string]int{"tinyint": 1, "smallint": 2, "mediumint": 3, "int": 4, "bigint": 8}

// decodeValue reads a field as InnoDB stores the column's type. It fails when
// the length does not fit the type.
func decodeValue(c Column, f Field) (string, bool) {
	if f.Null {
		return "NULL", true
	}
	b := f.Bytes
	name, args, _ := strings.Cut(strings.TrimSuffix(strings.TrimSuffix(c.Type, " zerofill"), " unsigned"), "(")
	args = strings.TrimSuffix(args, ")")
	precision, _ := strconv.Atoi(wordAfter(args, ""))
	fractionSize := (precision + 1) / 2
	switch {
	case integerSizes[name] > 0 && len(b) == integerSizes[name]:
		if strings.Contains(c.Type, "unsigned") {
			return strconv.FormatUint(unsigned(b), 10), true
		}
		return strconv.FormatInt(signed(b), 10), true
	case name == "decimal":
		return decimal(b, precision, int(numberAfter(args, ",")))
	case name == "float" && len(b) == 4:
		return strconv.FormatFloat(float64(math.Float32frombits(binary.LittleEndian.Uint32(b))), 'g', -1, 32), true
	case name == "double" && len(b) == 8:
		return strconv.FormatFloat(math.Float64frombits(binary.LittleEndian.Uint64(b)), 'g', -1, 64), true
	case name == "date" && len(b) == 3:
		return quoteText(date(b), false), true
	case name == "datetime" && len(b) == 5+fractionSize:
		return quoteText(datetime(b, precision), false), true
	case name == "timestamp" && len(b) == 4+fractionSize:
		stamp := time.Unix(int64(unsigned(b[:4])), 0).UTC().Format(time.DateTime)
		return quoteText(stamp+fraction(unsigned(b[4:]), precision), false) + " UTC", true
	case name == "time" && len(b) == 3+fractionSize:
		return quoteText(clock(b, precision), false), true
	case name == "year" && len(b) == 1 && b[0] > 0:
		return strconv.Itoa(1900 + int(b[0])), true
	case name == "enum":
		members := strings.Split(strings.TrimSuffix(strings.TrimPrefix(args, "'"), "'"), "','")
		if n := unsigned(b); n >= 1 && n <= uint64(len(members)) && !strings.Contains(args, "''") {
			return "'" + members[n-1] + "'", true
		}
	case strings.HasSuffix(name, "char"), strings.HasSuffix(name, "text"):
		return characters(c, f, name == "char"), true
	case strings.HasSuffix(name, "binary"), strings.HasSuffix(name, "blob"), name == "bit":
		return hexValue(b, f.Cut || c.Prefix > 0 && len(b) >= c.Prefix), true
	}
	return "", false
}

func characters(c Column, f Field, padded bool) string {
	b := f.Bytes
	switch {
	case c.Charset == "latin1": // which in MySQL means Windows-1252
		b, _ = charmap.Windows1252.NewDecoder().Bytes(b)
	case c.Charset == "ascii" || strings.HasPrefix(c.Charset, "utf8"):
		b = wholeCharacters(b)
	case strings.ContainsFunc(string(b), func(r rune) bool { return r < ' ' || r > '~' }), strings.HasPrefix(c.Charset, "utf"), c.Charset == "ucs2":
		return hexValue(b, f.Cut)
	}
	if !isText(b) {
		return hexValue(f.Bytes, f.Cut)
	}
	s := string(b)
	if padded {
		s = strings.TrimRight(s, " ")
	}
	return quoteText(s, f.Cut || c.Prefix > 0 && utf8.RuneCountInString(s) >= c.Prefix)
}

func unsigned(b []byte) uint64 {
	var n uint64
	for _, x := range b {
		n = n<<8 | uint64(x)
	}
	return n
}

// signed undoes the offset that makes signed numbers sort as bytes.
func signed(b []byte) int64 {
	return int64(unsigned(b) - 1<<(8*len(b)-1))
}

func date(b []byte) string {
	n := signed(b)
	return fmt.Sprintf("%04d-%02d-%02d", n>>9, n>>5&15, n&31)
}

func datetime(b []byte, precision int) string {
	n := signed(b[:5])
	months := n >> 22
	return fmt.Sprintf("%04d-%02d-%02d %02d:%02d:%02d", months/13, months%13, n>>17&31, n>>12&31, n>>6&63, n&63) +
		fraction(unsigned(b[5:]), precision)
}

func clock(b []byte, precision int) string {
	n, sign := signed(b), ""
	if n < 0 {
		n, sign = -n, "-"
	}
	bits := 8 * (len(b) - 3)
	whole := n >> bits
	return fmt.Sprintf("%s%02d:%02d:%02d", sign, whole>>12&1023, whole>>6&63, whole&63) + fraction(uint64(n&(1<<bits-1)), precision)
}

// fraction writes fractional seconds, which are stored in pairs of digits.
func fraction(stored uint64, precision int) string {
	if precision <= 0 {
		return ""
	}
	return fmt.Sprintf(".%0*d", precision+precision%2, stored)[:1+precision]
}

// decimal reads groups of nine digits in four bytes, with a shorter group at
// each end. A negative number has all its bits inverted.
func decimal(b []byte, precision, scale int) (string, bool) {
	whole := precision - scale
	if whole < 0 || scale < 0 || precision > 65 || len(b) == 0 {
		return "", false
	}
	groups := []int{whole % 9}
	for range whole/9 + scale/9 {
		groups = append(groups, 9)
	}
	groups = append(groups, scale%9)

	plain, sign := append([]byte{b[0] ^ 0x80}, b[1:]...), ""
	if b[0] < 0x80 {
		sign = "-"
		for i := range plain {
			plain[i] ^= 0xff
		}
	}
	var all string
	for _, count := range groups {
		size := [...]int{0, 1, 1, 2, 2, 3, 3, 4, 4, 4}[count]
		if size > len(plain) {
			return "", false
		}
		if size > 0 {
			all += fmt.Sprintf("%0*d", count, unsigned(plain[:size]))
		}
		plain = plain[size:]
	}
	if len(plain) > 0 || len(all) != precision {
		return "", false
	}
	value := strings.TrimLeft(all[:whole], "0")
	if value == "" {
		value = "0"
	}
	if scale > 0 {
		value += "." + all[whole:]
	}
	return sign + value, true
}
