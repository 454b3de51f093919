package pick

import (
	"math"
	"slices"

	"github.com/tamisdb/tamis/internal/version"
)

const (
	// maxExtraBits is how far above the average a small run's filter may go.
	maxExtraBits = 14
	// overdraft is how far above its average the whole store may go. It leaves
	// half a percent of the promised five for rounding to whole lines.
	overdraft = 1.045
)

// bitsFor returns the bits a key for the output of a plan, which becomes part of a
// run of runKeys, and to which a flush adds newKeys.
//
// A lookup of an absent key wastes the sum of the runs' false-positive rates.
// For a given total of bits that sum is least when each run's rate is
// proportional to its key count (Dayan, Athanassoulis and Idreos, "Monkey", 2017).
func (p *Picker) bitsFor(plan *Plan, runKeys, newKeys uint64) float64 {
	average := p.BitsPerKey
	output := float64(plan.Size().Keys + newKeys)
	if !p.Tuned || average == 0 || output == 0 {
		return average
	}
	own := float64(runKeys)
	all, weighted := own, own*math.Log(own)
	for _, run := range p.version.Runs {
		joins := plan.Top <= run.Level && run.Level <= plan.Target
		if run.Level == 0 {
			joins = slices.Contains(plan.Inputs[0], run.At(0))
		}
		if keys := float64(run.Totals().Keys); !joins && keys > 0 {
			all += keys
			weighted += keys * math.Log(keys)
		}
	}
	best := average + (weighted/all-math.Log(own))/(math.Ln2*math.Ln2)
	affordable := (overdraft*average*all - p.keptBits(&plan.Inputs)) / output
	return min(max(best, average/2), average+maxExtraBits, max(average, affordable))
}

// keptBits returns the filter bits of all tables but the inputs.
func (p *Picker) keptBits(inputs *version.Levels) float64 {
	bits := p.version.Totals.Filters.WeightedBits
	for _, t := range slices.Concat(inputs[:]...) {
		bits -= t.BitsPerKey * float64(t.Keys)
	}
	return bits
}

// suits reports whether a filter is near enough to what a new one would get.
func suits(has, wants float64) bool {
	return has <= wants*1.005 && has >= wants-1 && (has > 0) == (wants > 0)
}
