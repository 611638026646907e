package cli

import (
	"errors"
	"math"
	"strconv"
	"strings"
	"time"

	"locktop/internal/words"
)

// seconds is a duration in which a bare number means seconds, as it does for mysql.
type seconds time.Duration

func (s *seconds) Set(text string) error {
	d, err := time.ParseDuration(text)
	if err != nil {
		d, err = time.ParseDuration(text + "s")
	}
	if days, inDays := strings.CutSuffix(text, "d"); inDays {
		d, err = time.ParseDuration(days + "h")
		d *= 24
	}
	if err != nil || d < 0 {
		return errors.New("write a time such as 5, 500ms, 2m or 7d")
	}
	*s = seconds(d)
	return nil
}

func (s *seconds) String() string { return words.Duration(time.Duration(*s)) }

func (*seconds) Type() string { return "time" }

type size int64

func (s *size) Set(text string) error {
	text = strings.TrimSuffix(strings.ToUpper(text), "B")
	digits := strings.TrimRight(text, "KMG")
	shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30}[text[len(digits):]]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !known || n > math.MaxInt64>>shift || n<<shift < 4<<10 {
		return errors.New("write a size of 4K or more, such as 500M or 2G")
	}
	*s = size(n << shift)
	return nil
}

func (s *size) String() string { return strconv.FormatInt(int64(*s)>>20, 10) + "M" }

func (*size) Type() string { return "size" }
