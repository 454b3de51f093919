package filters

import (
	"cmp"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

const defaultFilterRate = 0.01

var layouts = map[string]bloom.Layout{"auto": bloom.Auto, "one-line": bloom.OneLine, "classic": bloom.Classic}

// sizing is the flags that choose a filter's shape. Any two of its numbers give the third.
type sizing struct {
	keys   cmdline.Quantity
	rate   cmdline.Chance
	memory cmdline.ByteSize
	layout string
}

func sizingFlags(cmd *cobra.Command, keysUsage string) *sizing {
	s := &sizing{layout: "auto"}
	cmd.Flags().Var(&s.keys, "keys", keysUsage)
	cmd.Flags().Var(&s.rate, "rate", "the false-positive rate to stay within, as in 0.001 or 0.1% (default: 1%)")
	cmd.Flags().Var(&s.memory, "memory", "the most that the filter may take, as in 64MiB or 1.5GB")
	cmdline.ChoiceFlag(cmd, &s.layout, "layout", "one-line is faster, and classic smaller", "auto", "one-line", "classic")
	return s
}

// shapeFor returns the shape for a number of keys, by the memory or else by the rate.
func (s *sizing) shapeFor(keys uint64) (bloom.Shape, error) {
	if s.memory > 0 {
		return bloom.ShapeForBytes(layouts[s.layout], keys, uint64(s.memory))
	}
	return bloom.ShapeForRate(layouts[s.layout], keys, s.wantedRate())
}

func (s *sizing) wantedRate() float64 { return cmp.Or(float64(s.rate), defaultFilterRate) }

// shape returns the shape that the flags alone give.
func (s *sizing) shape() (bloom.Shape, error) {
	switch {
	case s.keys > 0 && s.rate > 0 && s.memory > 0:
		return bloom.Shape{}, errors.New("any two of --keys, --rate and --memory decide the third, so leave one out")
	case s.keys > 0:
		return s.shapeFor(uint64(s.keys))
	case s.memory == 0:
		return bloom.Shape{}, errors.New("give --keys, --memory, or both")
	}
	// The most keys whose best shape in that memory still meets the rate.
	var best bloom.Shape
	for step := uint64(1) << 60; step > 0; step /= 2 {
		shape, err := s.shapeFor(best.Keys + step)
		if err != nil {
			return shape, err
		}
		if shape.ExpectedRate(shape.Keys) <= s.wantedRate() {
			best = shape
		}
	}
	if best.Keys == 0 {
		return best, fmt.Errorf("%s is too little for even one key at that rate", render.Bytes(int64(s.memory)))
	}
	return best, nil
}

// SizeReport is what filter size prints as JSON.
type SizeReport struct {
	Layout       string  `json:"layout"`
	Keys         uint64  `json:"keys"`
	Bytes        uint64  `json:"bytes"`
	BitsPerKey   float64 `json:"bits_per_key"`
	Probes       int     `json:"probes"`
	ExpectedRate float64 `json:"expected_rate"`
}

func newFilterSize(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "size",
		Short: "From two of keys, rate and memory, work out the third",
		Example: `  kvctl filter size --keys 1e8 --rate 0.1%
  kvctl filter size --keys 1e7 --memory 12.5MB --layout classic
  kvctl filter size --memory 1GiB --rate 1%`,
		Args: cmdline.ArgsOfUse,
	}
	flags, asJSON := sizingFlags(cmd, "the number of keys, as in 2500000 or 2.5e6"), cmdline.JSONFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		shape, err := flags.shape()
		if err != nil {
			return cmdline.UsageError(cmd, "%w", err)
		}
		r := SizeReport{
			Layout: shape.Layout.String(), Keys: shape.Keys, Bytes: shape.Bits / 8, Probes: shape.Probes,
			BitsPerKey: float64(shape.Bits) / float64(shape.Keys), ExpectedRate: shape.ExpectedRate(shape.Keys),
		}
		if *asJSON {
			return con.PrintJSON(r)
		}
		con.PrintTable("ll", nil, [][]string{
			{"Keys", render.Count(r.Keys)},
			{"False positives", formatRate(r.ExpectedRate)},
			{"Memory", fmt.Sprintf("%s (%s)", render.Bytes(int64(r.Bytes)), render.Counted(r.Bytes, "byte"))},
			{"Bits/key", fmt.Sprintf("%.1f", r.BitsPerKey)},
			{"Probes", render.Count(r.Probes)},
			{"Layout", r.Layout},
		})
		return nil
	}
	return cmd
}
