package main

import (
	"cmp"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/manifest"
)

const (
	defaultBitsPerKey = 10
	maxBitsPerKey     = 64
)

var (
	policies     = map[string]tamis.FilterPolicy{"tuned": tamis.FilterTuned, "uniform": tamis.FilterUniform, "off": tamis.FilterOff}
	compressions = map[string]tamis.Compression{"snappy": tamis.Snappy, "none": tamis.NoCompression}
)

// writerOptions is the flags of a command that writes many tables.
type writerOptions struct {
	cmd                 *cobra.Command
	bitsPerKey          float64
	prefixLen           int
	policy, compression string
}

func writerFlags(cmd *cobra.Command) *writerOptions {
	w := &writerOptions{cmd: cmd, compression: "snappy"}
	cmd.Flags().Float64Var(&w.bitsPerKey, "bits-per-key", 0, "give new filters `N` bits a key (default: the store's, or 10)")
	cmd.Flags().Var(whole[int]{&w.prefixLen, batch.MaxKeyBytes}, "prefix-len", "filter the keys' first `N` bytes too (default: the store's, or 0)")
	choiceFlag(cmd, &w.policy, "filter-policy", "how levels share the bits", "tuned", "uniform", "off")
	choiceFlag(cmd, &w.compression, "compression", "for new tables", "snappy", "none")
	return w
}

// optionsOf returns the options that keep the filters of the store in dir as they
// are. Any writer may rewrite tables, and must not undo what the store's application has chosen.
func optionsOf(dir string) *tamis.Options {
	m, err := readManifest(dir)
	if err != nil { // Open makes the store, or says what is wrong
		return &tamis.Options{}
	}
	return &tamis.Options{Filter: filtersOf(m)}
}

// options returns the flags, over what the store in dir has.
func (w *writerOptions) options(dir string) (*tamis.Options, error) {
	filter := optionsOf(dir).Filter
	changed := w.cmd.Flags().Changed
	if changed("bits-per-key") {
		if !(w.bitsPerKey > 0 && w.bitsPerKey <= maxBitsPerKey) {
			return nil, fmt.Errorf("--bits-per-key must be above 0 and at most %d; for no filters, give --filter-policy off", maxBitsPerKey)
		}
		filter.BitsPerKey, filter.Policy = w.bitsPerKey, tamis.FilterTuned
	}
	if changed("prefix-len") {
		if filter.PrefixLen = w.prefixLen; w.prefixLen > 0 {
			filter.Policy = tamis.FilterTuned
		}
	}
	if changed("filter-policy") {
		filter.Policy = policies[w.policy]
	}
	filter.BitsPerKey = cmp.Or(filter.BitsPerKey, defaultBitsPerKey)
	return &tamis.Options{Filter: filter, Compression: compressions[w.compression]}, nil
}

// filtersOf works out the options that made a store's filters, which the store does not record.
func filtersOf(m *manifest.Manifest) tamis.FilterOptions {
	var newest *manifest.Table
	var keys, fewestLines, mostLines float64
	for _, level := range m.Levels {
		for i, t := range level {
			if newest == nil || t.ID > newest.ID {
				newest = &level[i]
			}
			if t.Filter.Usable() {
				// A filter was rounded to the nearest number of lines, or up to one.
				count := float64(t.Filter.Lines)
				if keys, mostLines = keys+float64(t.Filter.Keys), mostLines+count+0.5; count > 1 {
					fewestLines += count - 0.5
				}
			}
		}
	}
	switch {
	case newest == nil:
		return tamis.FilterOptions{}
	case !newest.Filter.Usable():
		return tamis.FilterOptions{Policy: tamis.FilterOff}
	}
	// Tuning may stray by 5%.
	const stray = 1.05
	least, most := fewestLines*lines.Bits/max(keys, 1), mostLines*lines.Bits/max(keys, 1)
	bits := min(max(math.Round((least+most)/2), 1), maxBitsPerKey)
	if least <= defaultBitsPerKey*stray && defaultBitsPerKey <= most*stray {
		bits = defaultBitsPerKey
	}
	return tamis.FilterOptions{BitsPerKey: bits, PrefixLen: newest.Filter.PrefixLen}
}

func describeFilters(f tamis.FilterOptions) string {
	switch {
	case f.Policy == tamis.FilterOff:
		return "no filters"
	case f.PrefixLen > 0:
		return fmt.Sprintf("filters of %s bits a key, with prefixes of %s", formatBits(f.BitsPerKey), counted(f.PrefixLen, "byte"))
	}
	return fmt.Sprintf("filters of %s bits a key", formatBits(f.BitsPerKey))
}
