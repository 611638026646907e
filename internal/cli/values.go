package cli

import (
	"errors"
	"fmt"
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
		d = 24 * min(d, math.MaxInt64/24)
	}
	if err != nil || d < 0 {
		return errors.New("write a time such as 5, 500ms, 2m or 7d")
	}
	*s = seconds(d)
	return nil
}

func (s *seconds) String() string { return words.Duration(time.Duration(*s)) }

func (*seconds) Type() string { return "time" }

// retention is how long a folder keeps its files. A bare 7 means days to most people, and would delete them all.
type retention struct{ seconds }

func (r *retention) Set(text string) error {
	if err := r.seconds.Set(text); err != nil {
		return err
	}
	if r.seconds == 0 {
		return errors.New("that would delete every recording; to keep them until --max-size is reached, give a long time such as 3650d")
	}
	if isBare(text) && time.Duration(r.seconds) < time.Hour {
		return fmt.Errorf("a bare number is seconds, and would delete nearly everything; add a unit, such as %[1]sd or %[1]sh", text)
	}
	return nil
}

func isBare(text string) bool {
	_, err := strconv.ParseFloat(text, 64)
	return err == nil
}

type size struct {
	bytes int64
	// bare is set when it was given with no unit.
	bare bool
}

func (s *size) Set(text string) error {
	s.bare = isBare(text)
	text = strings.TrimSuffix(strings.ToUpper(text), "B")
	digits := strings.TrimRight(text, "KMG")
	shift, known := map[string]int{"": 0, "K": 10, "M": 20, "G": 30}[text[len(digits):]]
	n, err := strconv.ParseInt(digits, 10, 64)
	if err != nil || !known || n > math.MaxInt64>>shift || n<<shift < 4<<10 {
		return errors.New("write a size of 4K or more, such as 500M or 2G")
	}
	s.bytes = n << shift
	return nil
}

func (s *size) String() string { return strconv.FormatInt(s.bytes>>20, 10) + "M" }

func (*size) Type() string { return "size" }
