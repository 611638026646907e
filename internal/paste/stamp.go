package paste

import (
	"cmp"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Stamp is a time as a log wrote it.
type Stamp struct {
	// Time is in UTC unless it is Zoned, and in the year 0 where the log has none. It is zero where there is no time.
	Time  time.Time
	Zoned bool
	// Zone is a name that the line has, and that could mean several. Borrowed is set for the time of a line that may be about something else.
	Zone     string
	Borrowed bool
}

// In reads a stamp with no zone in that one, and one with no year as the latest such by then.
func (s Stamp) In(zone *time.Location, latest time.Time) time.Time {
	t := s.Time
	if s.Zoned || t.IsZero() {
		return t
	}
	in := func(year int) time.Time {
		return time.Date(year, t.Month(), t.Day(), t.Hour(), t.Minute(), t.Second(), t.Nanosecond(), zone)
	}
	switch year := latest.Year(); {
	case t.Year() > 0:
		return in(t.Year())
	case in(year).After(latest.AddDate(0, 1, 0)):
		return in(year - 1)
	default:
		return in(year)
	}
}

var (
	// stampForm has a day, a time of day and perhaps a zone. A value in quotes is the application's own.
	stampForm = regexp.MustCompile(`(?:^|[^'\w])(\d{4}[-/]\d\d[-/]\d\d|\d\d[-/][A-Z][a-z]{2}[-/]\d{4}|\d\d?[/.]\d\d?[/.]\d{4}|[A-Z][a-z]{2} {1,2}\d\d?)` +
		`,?[T :](\d\d?:\d\d:\d\d(?:[.,]\d+)?)(?:[ \x{202f}]?([AP]M)\b)?` +
		` ?((?:Z|UTC|[A-Z]{1,3}T|[+-]\d\d:?\d\d|[A-Z][a-z]+/[\w/]+)\b)?( 20\d\d\b)?`)
	timeField = regexp.MustCompile(`"@?(?:time|timestamp|ts|datetime)":\s*(?:\{"date":\s*)?("[^"]{10,40}"|\d{10}(?:\d{3}|\.\d+)?\b)`)
	notZones  = []string{"GET", "POST", "PUT", "CRIT"}
)

// stampedPart is what has the line's own time, or "". A time inside a statement is the application's.
func stampedPart(line string) string {
	if strings.HasPrefix(line, "{") {
		if field := timeField.FindStringSubmatch(line); field != nil {
			return field[1]
		}
	}
	start := line[:min(len(line), 300)]
	if !mayHaveStamp(start) {
		return ""
	}
	if before := statementStart.Split(start, 2)[0]; mayHaveStamp(before) {
		return before
	}
	return ""
}

// mayHaveStamp spares most lines the search: it looks for 0:00:0.
func mayHaveStamp(line string) bool {
	for i := 1; i+4 < len(line); i++ {
		if line[i] == ':' && line[i+3] == ':' && isNumber(line[i+1:i+3]) && isNumber(line[i-1:i]) {
			return !strings.Contains(line[max(i-14, 0):i], "'")
		}
	}
	return false
}

func stampIn(text string) Stamp {
	if seconds, err := strconv.ParseFloat(text, 64); err == nil {
		if isMilliseconds := seconds > 1e12; isMilliseconds {
			seconds /= 1000
		}
		return Stamp{Time: time.UnixMilli(int64(math.Round(seconds * 1000))).UTC(), Zoned: true}
	}
	match := stampForm.FindStringSubmatch(text)
	if match == nil {
		return Stamp{}
	}
	day, half := strings.NewReplacer("/", "-", ".", "-").Replace(match[1]), match[3]
	zone, name := zoneOf(match[4])
	// The month comes first where the clock has halves, as in the United States.
	layouts, clock := []string{time.DateOnly, "02-Jan-2006", "Jan _2", "Jan _2 2006", "2-1-2006", "1-2-2006"}, " 15:04:05"
	if half != "" {
		layouts, clock = append([]string{"1-2-2006"}, layouts...), " 3:04:05PM"
	}
	if hasNoYear := !strings.Contains(day, "-"); hasNoYear {
		day += match[5]
	}
	for _, layout := range layouts {
		if t, err := time.ParseInLocation(layout+clock, day+" "+match[2]+half, cmp.Or(zone, time.UTC)); err == nil {
			return Stamp{Time: t.UTC(), Zoned: zone != nil && t.Year() > 0, Zone: name}
		}
	}
	return Stamp{}
}

// zoneOf returns the name instead where that is not of one zone, as IST is not.
func zoneOf(text string) (zone *time.Location, unknown string) {
	if text == "" || slices.Contains(notZones, text) {
		return nil, ""
	}
	if t, err := time.Parse("Z0700", strings.ReplaceAll(text, ":", "")); err == nil {
		_, offset := t.Zone()
		return time.FixedZone(text, offset), ""
	}
	if zone, err := time.LoadLocation(text); err == nil {
		return zone, ""
	}
	return nil, text
}
