package main

import (
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"
	"unicode"
)

const maxWhole = 1e15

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

func (w whole[N]) Type() string   { return "N" }
func (w whole[N]) String() string { return strconv.FormatUint(uint64(*w.value), 10) }

func (w whole[N]) Set(text string) error {
	n, err := parseWhole(text, 0, float64(w.most))
	*w.value = N(n)
	return err
}

// The flags below take only values above 0, so that 0 means "not given".

// quantity is a flag that takes a whole number.
type quantity uint64

func (q *quantity) Type() string   { return "N" }
func (q *quantity) String() string { return strconv.FormatUint(uint64(*q), 10) }

func (q *quantity) Set(text string) error {
	n, err := parseWhole(text, 1, maxWhole)
	*q = quantity(n)
	return err
}

// byteSize is a flag such as 64MiB or 1.5GB.
type byteSize int64

func (b *byteSize) Type() string   { return "SIZE" }
func (b *byteSize) String() string { return strconv.FormatInt(int64(*b), 10) }

func (b *byteSize) Set(text string) error {
	units := map[string]float64{
		"": 1, "b": 1, "kb": 1e3, "mb": 1e6, "gb": 1e9, "tb": 1e12, "kib": 1 << 10, "mib": 1 << 20, "gib": 1 << 30, "tib": 1 << 40,
	}
	number := strings.TrimRightFunc(text, unicode.IsLetter)
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if n *= units[strings.ToLower(text[len(number):])]; err != nil || !(n >= 1 && n < math.MaxInt64) {
		return errors.New("it must be a size above 0, as in 4096, 64MiB or 1.5GB")
	}
	*b = byteSize(n)
	return nil
}

// sizeOrNone is a byteSize that may be 0.
type sizeOrNone struct{ byteSize }

func (s *sizeOrNone) Set(text string) error {
	if text == "0" {
		return nil
	}
	return s.byteSize.Set(text)
}

// chance is a flag such as 0.01 or 1%.
type chance float64

func (c *chance) Type() string   { return "RATE" }
func (c *chance) String() string { return strconv.FormatFloat(float64(*c), 'g', -1, 64) }

func (c *chance) Set(text string) error {
	number, percent := strings.CutSuffix(text, "%")
	n, err := strconv.ParseFloat(strings.TrimSpace(number), 64)
	if percent {
		n /= 100
	}
	if err != nil || !(n > 0 && n < 1) {
		return errors.New("it must be above 0 and below 1, as in 0.01 or 1%")
	}
	*c = chance(n)
	return nil
}
