package cmdline

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
)

// MaxWhole is the most that a flag for a whole number takes.
const MaxWhole = 1e15

// parseWhole reads 2500000 or 2.5e6. It is always decimal: pflag's own numbers would take 010 for 8.
func parseWhole(text string, least, most float64) (uint64, error) {
	n, err := strconv.ParseFloat(text, 64)
	// 1.000 is one to some, and a thousand to others.
	grouped := strings.Contains(text, ".") && !strings.ContainsAny(text, "eE")
	if err != nil || grouped || !(n >= least && n <= most) || n != math.Trunc(n) {
		return 0, fmt.Errorf("it must be a whole number from %.0f to %.0f, with no separators", least, most)
	}
	return uint64(n), nil
}

// whole is a flag that takes a whole number from 0 to most.
type whole[N int | uint64] struct {
	value *N
	most  N
}

// UpTo returns a flag that sets value to a whole number from 0 to most.
func UpTo[N int | uint64](value *N, most N) pflag.Value { return whole[N]{value, most} }

func (w whole[N]) Type() string   { return "N" }
func (w whole[N]) String() string { return strconv.FormatUint(uint64(*w.value), 10) }

func (w whole[N]) Set(text string) error {
	n, err := parseWhole(text, 0, float64(w.most))
	*w.value = N(n)
	return err
}

// The flags below take only values above 0, so that 0 means "not given".

// Quantity is a flag that takes a whole number.
type Quantity uint64

func (q *Quantity) Type() string   { return "N" }
func (q *Quantity) String() string { return strconv.FormatUint(uint64(*q), 10) }

func (q *Quantity) Set(text string) error {
	n, err := parseWhole(text, 1, MaxWhole)
	*q = Quantity(n)
	return err
}

// ByteSize is a flag such as 64MiB or 1.5GB.
type ByteSize int64

func (b *ByteSize) Type() string   { return "SIZE" }
func (b *ByteSize) String() string { return strconv.FormatInt(int64(*b), 10) }

func (b *ByteSize) Set(text string) error {
	units := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if n *= units[strings.ToLower(text[len(number):])]; err != nil || !(n >= 1 && n < math.MaxInt64) {
		return errors.New("it must be a size above 0, as in 4096, 64MiB or 1.5GB")
	}
	*b = ByteSize(n)
	return nil
}

// SizeOrNone is a ByteSize that may be 0.
type SizeOrNone struct{ ByteSize }

func (s *SizeOrNone) Set(text string) error {
	if text == "0" {
		return nil
	}
	return s.ByteSize.Set(text)
}

// Chance is a flag such as 0.01 or 1%.
type Chance float64

func (c *Chance) Type() string   { return "RATE" }
func (c *Chance) String() string { return strconv.FormatFloat(float64(*c), 'g', -1, 64) }

func (c *Chance) Set(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		n /= 100
	}
	if err != nil || !(n > 0 && n < 1) {
		return errors.New("it must be above 0 and below 1, as in 0.01 or 1%")
	}
	*c = Chance(n)
	return nil
}
