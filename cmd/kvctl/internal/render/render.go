// Package render puts counts, sizes, times and a store's settings into words.
package render

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Count groups digits: 1,234,567.
func Count[N ~int | ~int64 | ~uint64](n N) string {
	digits := fmt.Sprintf("%d", n)
	for i := len(digits) - 3; i > 0 && digits[i-1] != '-'; i -= 3 {
		digits = digits[:i] + "," + digits[i:]
	}
	return digits
}

// Counted is a count with its noun, which takes an s in the plural.
func Counted[N ~int | ~int64 | ~uint64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return Count(n) + " " + noun
}

// Bytes gives a size in binary units: 1.5 MiB.
func Bytes(n int64) string {
	if n < 1024 {
		return fmt.Sprintf("%d B", n)
	}
	size, units := float64(n)/1024, "KMGTPE"
	for size >= 1024 {
		size, units = size/1024, units[1:]
	}
	return fmt.Sprintf("%.1f %ciB", size, units[0])
}

// Percent gives a share to at least two significant digits, however small it is.
func Percent(share float64) string {
	switch {
	case share <= 0:
		return "0%"
	case share < 1e-6:
		return "<0.0001%"
	}
	decimals := max(0, 1-int(math.Floor(math.Log10(100*share))))
	return strconv.FormatFloat(100*share, 'f', decimals, 64) + "%"
}

// Duration keeps three significant digits.
func Duration(d time.Duration) string {
	if d >= time.Minute {
		return d.Round(time.Second).String()
	}
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit).String()
}

// Since is the time that a command has taken, for its last message.
func Since(start time.Time) string {
	return Duration(max(time.Since(start).Round(time.Millisecond), time.Millisecond))
}

// Bar draws a share of width cells, in eighths. Any share above 0 shows.
func Bar(share float64, width int) string {
	if !(share > 0) {
		return ""
	}
	eighths := max(1, int(math.Round(min(share, 1)*float64(8*width))))
	return strings.Repeat("█", eighths/8) + [...]string{"", "▏", "▎", "▍", "▌", "▋", "▊", "▉"}[eighths%8]
}
