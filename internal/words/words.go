// Package words writes numbers and lists as the sentences need them.
package words

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Span writes seconds in at most six columns: 450ms, 48s, 2m14s, 3h05m, 2d04h.
func Span(seconds float64) string {
	switch s := int64(max(seconds, 0)); {
	case s == 0 && seconds >= 0.001:
		return strconv.Itoa(int(seconds*1000)) + "ms"
	case s < 60:
		return strconv.FormatInt(s, 10) + "s"
	case s < 3600:
		return fmt.Sprintf("%dm%02ds", s/60, s%60)
	case s < 86400:
		return fmt.Sprintf("%dh%02dm", s/3600, s/60%60)
	default:
		return fmt.Sprintf("%dd%02dh", s/86400, s/3600%24)
	}
}

// Seconds is Span with a decimal under ten seconds: 450ms, 4.0s, 48s.
func Seconds(seconds float64) string {
	switch {
	case seconds < 1:
		return Span(seconds + 0.0005)
	case seconds < 9.95:
		return fmt.Sprintf("%.1fs", seconds)
	}
	return Span(max(seconds+0.0005, 10)) // Span would cut 9.96 down to 9
}

// Millis is Seconds for times that may be under a millisecond.
func Millis(seconds float64) string {
	if seconds < 0.0005 {
		return "0ms"
	}
	return Seconds(seconds)
}

// Waiters writes the seconds of waiting a second as what that is: the average number who wait.
func Waiters(average float64) string {
	digits := 1
	switch {
	case average >= 9.95:
		digits = 0
	case average < 0.095:
		digits = 2
	}
	number := strings.TrimSuffix(strconv.FormatFloat(average, 'f', digits, 64), ".0")
	switch number {
	case "1":
		return "1 connection waits on average"
	case "0.00":
		return "under 0.01 connections wait on average"
	}
	return number + " connections wait on average"
}

// Percent writes a share from 0 to 1.
func Percent(share float64) string { return fmt.Sprintf("%.0f%%", share*100) }

// Duration writes a setting as it would be typed: 500ms, 10s, 1m.
func Duration(d time.Duration) string { return strings.Replace(d.String(), "m0s", "m", 1) }

// Count writes "1 row" or "2,000 rows".
func Count[N int | int64](n N, noun string) string {
	digits := strconv.FormatInt(int64(n), 10)
	for i := len(digits) - 3; i > 0 && n > 0; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	if n != 1 {
		noun += "s"
	}
	return digits + " " + noun
}

// List writes "a, b and c", and shortens a long list.
func List(items []string) string {
	const most = 6
	switch n := len(items); {
	case n > most:
		return fmt.Sprintf("%s and %d more", strings.Join(items[:most-1], ", "), n-most+1)
	case n > 1:
		return strings.Join(items[:n-1], ", ") + " and " + items[n-1]
	}
	return strings.Join(items, "")
}

// Either writes "a or b".
func Either(items []string) string { return strings.Join(items, " or ") }

// Few is List, with a count for all but the first few of many.
func Few(items []string) string {
	const most = 5
	if len(items) > most {
		items = append(slices.Clone(items[:most-1]), strconv.Itoa(len(items)-most+1)+" more")
	}
	return List(items)
}
