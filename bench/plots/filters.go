package main

import (
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
	"gonum.org/v1/plot"
	"gonum.org/v1/plot/vg/draw"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/internal/readamp"
)

var errNoFigures = errors.New("there is nothing to draw; measure more keys and lookups")

func (s sources) sweep(ctx context.Context, sweep readamp.Sweep, policy tamis.FilterPolicy) ([]readamp.Point, error) {
	s.benchmark.Recipe.Filter.Policy = policy
	return s.benchmark.Run(ctx, sweep)
}

// drawRate draws the measured false-positive rate against the formulas.
func drawRate(ctx context.Context, s sources) ([]byte, error) {
	points, err := s.sweep(ctx, readamp.SweepBits, tamis.FilterUniform)
	if err != nil {
		return nil, err
	}
	measured := series{name: "measured in the store", color: orange, dots: draw.CircleGlyph{}}
	for _, p := range points {
		measured.add(p.BitsPerKey, 100*p.MeasuredRate())
	}
	oneLine := series{name: "formula for the tables' one-line filters", color: blue, line: true}
	classic := series{name: "textbook formula", color: grey, line: true, dashed: true}
	const keys = 1 << 20
	for bits := 1.0; bits <= 20.5; bits += 0.25 {
		shape, err := bloom.ShapeForBytes(bloom.OneLine, keys, uint64(keys*bits/8))
		if err != nil {
			return nil, err
		}
		oneLine.add(bits, 100*shape.ExpectedRate(keys))
		classic.add(bits, 100*math.Exp(-bits*math.Ln2*math.Ln2))
	}
	p, err := logChart("Filter bits a key", "%", classic, oneLine, measured)
	if err != nil {
		return nil, err
	}
	bitsAxis(&p.X)
	return renderChart("False positives, measured and by formula", describe(points)+" FilterUniform.", "False positives", p)
}

// drawTuned draws what the two policies waste at each size of the filters.
func drawTuned(ctx context.Context, s sources) ([]byte, error) {
	all := policySeries()
	var points []readamp.Point
	for i, policy := range policies {
		var err error
		if points, err = s.sweep(ctx, readamp.SweepBits, policy); err != nil {
			return nil, err
		}
		for _, p := range points[1:] { // the first has no filters
			all[i].add(p.BitsPerKey, p.Each(p.Blocks()))
		}
	}
	p, err := logChart("Filter bits a key over the whole store, as built", "", all...)
	if err != nil {
		return nil, err
	}
	bitsAxis(&p.X)
	return renderChart("Tuned and uniform filters at equal memory", describe(points), readsLabel, p)
}

// drawRibbon draws what Bloom and Ribbon filters waste, beside the least that any filter of that size can.
func drawRibbon(ctx context.Context, s sources) ([]byte, error) {
	all := []series{
		{name: "FilterTuned, the default", color: blue, line: true, dots: draw.CircleGlyph{}},
		{name: "FilterRibbon", color: orange, line: true, dots: draw.BoxGlyph{}},
	}
	var points []readamp.Point
	for i, policy := range []tamis.FilterPolicy{tamis.FilterTuned, tamis.FilterRibbon} {
		var err error
		points, err = s.sweep(ctx, readamp.SweepBits, policy)
		if err != nil {
			return nil, err
		}
		for _, p := range points[1:] { // the first has no filters
			all[i].add(p.BitsPerKey, p.Each(p.Blocks()))
		}
	}
	limit := series{name: "the information limit for one run", color: grey, line: true, dashed: true}
	for bits := 2.0; bits <= 17; bits++ {
		limit.add(bits, math.Exp2(-bits))
	}
	p, err := logChart("Filter bits a key over the whole store, as built", "", append(all, limit)...)
	if err != nil {
		return nil, err
	}
	bitsAxis(&p.X)
	return renderChart("Bloom and Ribbon filters at equal memory", describe(points), readsLabel, p)
}

// drawGrowth draws the reads for an absent key at each size of one store.
func drawGrowth(ctx context.Context, s sources) ([]byte, error) {
	all := policySeries()
	off := series{name: "no filters", color: grey, line: true, dots: draw.PyramidGlyph{}}
	var ticks plot.ConstantTicks
	for i, policy := range policies {
		points, err := s.sweep(ctx, readamp.SweepSize, policy)
		if err != nil {
			return nil, err
		}
		for _, p := range points {
			if p.Filters != readamp.Off {
				all[i].add(float64(p.Keys), p.Each(p.Blocks()))
			} else if policy == tamis.FilterTuned {
				off.add(float64(p.Keys), p.Each(p.Blocks()))
				ticks = append(ticks, plot.Tick{Value: float64(p.Keys), Label: fmt.Sprintf("%s\n%s", humanize.Comma(p.Keys), english.Plural(p.Runs, "run", ""))})
			}
		}
	}
	p, err := logChart("Keys in the store", "", append([]series{off}, all...)...)
	if err != nil {
		return nil, err
	}
	p.X.Scale, p.X.Tick.Marker, p.X.Min, p.X.Max = plot.LogScale{}, ticks, p.X.Min/1.2, p.X.Max*1.2
	p.Legend.Top, p.Legend.YOffs = true, -62 // between the line without filters and those with them
	subtitle := fmt.Sprintf("10 filter bits a key, and %d tables of recent updates. %s absent keys for each point.",
		s.benchmark.Recipe.Level0, humanize.Comma(int64(s.benchmark.Lookups)))
	return renderChart("Reads for an absent key as the store grows", subtitle, readsLabel, p)
}

const readsLabel = "Blocks read for an absent key"

var policies = []tamis.FilterPolicy{tamis.FilterUniform, tamis.FilterTuned}

// policySeries returns an empty series for each of the policies.
func policySeries() []series {
	return []series{
		{name: "FilterUniform", color: orange, line: true, dots: draw.BoxGlyph{}},
		{name: "FilterTuned, the default", color: blue, line: true, dots: draw.CircleGlyph{}},
	}
}

func bitsAxis(axis *plot.Axis) {
	var ticks plot.ConstantTicks
	for bits := 0; bits <= 22; bits += 2 {
		ticks = append(ticks, plot.Tick{Value: float64(bits), Label: strconv.Itoa(bits)})
	}
	axis.Min, axis.Max, axis.Tick.Marker = 0, max(axis.Max, 22), ticks
}

func describe(points []readamp.Point) string {
	last := points[len(points)-1]
	return fmt.Sprintf("%s keys in %d sorted runs. %s absent keys for each point.", humanize.Comma(last.Keys), last.Runs, humanize.Comma(last.Lookups))
}
