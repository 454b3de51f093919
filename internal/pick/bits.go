package pick

import (
	"math"
	"slices"

	"github.com/tamisdb/tamis/internal/ribbon"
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
// With two kinds of filter, it is to the run's weight: its keys over its kind's bitGain.
func (p *Picker) bitsFor(plan *Plan, runKeys, newKeys uint64) float64 {
	average := p.BitsPerKey
	output := float64(plan.Size().Keys + newKeys)
	if !p.Tuned || average == 0 || output == 0 {
		return average
	}
	own, gain := float64(runKeys), p.bitGain(plan.Target)
	all, weights, weightedLogs := own, own, 0.0
	for _, run := range p.version.Runs {
		joins := plan.Top <= run.Level && run.Level <= plan.Target
		if run.Level == 0 {
			joins = slices.Contains(plan.Inputs[0], run.At(0))
		}
		if keys := float64(run.Totals().Keys); !joins && keys > 0 {
			weight := keys * gain / p.bitGain(run.Level)
			all += keys
			weights += weight
			weightedLogs += weight * math.Log(weight/own)
		}
	}
	best := (average*all + weightedLogs/gain) / weights
	affordable := (overdraft*average*all - p.keptBits(&plan.Inputs)) / output
	return min(max(best, average/2), average+maxExtraBits, max(average, affordable))
}

func (p *Picker) hasRibbons(level int) bool { return p.Ribbon && level == version.LastLevel }

// bitGain is by how much one more bit a key lowers the logarithm of a level's rate.
func (p *Picker) bitGain(level int) float64 {
	if p.hasRibbons(level) {
		return ribbon.BitGain
	}
	return math.Ln2 * math.Ln2
}

// keptBits returns the filter bits of all tables but the inputs.
func (p *Picker) keptBits(inputs *version.Levels) float64 {
	bits := p.version.Totals.Filters.WeightedBits
	for _, t := range slices.Concat(inputs[:]...) {
		bits -= t.BitsPerKey * float64(t.Keys)
	}
	return bits
}

// suits reports whether a table's filter is near enough to what a new one would get.
func (p *Plan) suits(t *version.Table) bool {
	has, wants := t.BitsPerKey, p.BitsPerKey
	return has <= wants*1.005 && has >= wants-1 && (has > 0) == (wants > 0) && t.Filter.IsRibbon() == p.Ribbon
}
