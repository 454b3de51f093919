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
	// writerMemoryBytes is the budget of a command that writes, unless it sets a smaller one.
	writerMemoryBytes = 256 << 20
)

var (
	policies = map[string]tamis.FilterPolicy{
		"tuned": tamis.FilterTuned, "uniform": tamis.FilterUniform, "off": tamis.FilterOff, "ribbon": tamis.FilterRibbon,
	}
	compressions = map[string]tamis.Compression{"snappy": tamis.Snappy, "none": tamis.NoCompression, "zstd": tamis.Zstd}
)

// writerOptions is the flags of a command that writes many tables.
type writerOptions struct {
	con                 *console
	cmd                 *cobra.Command
	bitsPerKey          float64
	prefixLen           int
	policy, compression string
	keepChanges         sizeOrNone
}

func writerFlags(con *console, cmd *cobra.Command) *writerOptions {
	w := &writerOptions{con: con, cmd: cmd, compression: "snappy"}
	cmd.Flags().Float64Var(&w.bitsPerKey, "bits-per-key", 0, "give new filters `N` bits a key (default: the store's, or 10)")
	cmd.Flags().Var(whole[int]{&w.prefixLen, batch.MaxKeyBytes}, "prefix-len", "filter the keys' first `N` bytes too (default: the store's, or 0)")
	choiceFlag(cmd, &w.policy, "filter-policy", "how levels share the bits (default: the store's)", "tuned", "uniform", "off", "ribbon")
	choiceFlag(cmd, &w.compression, "compression", "for new files, in place of the store's own", "snappy", "none", "zstd")
	cmd.Flags().Var(&w.keepChanges, "keep-changes", "keep this much history for watch and archive, as in 1GiB, or 0 (default: the store's)")
	return w
}

// optionsOf returns the options that keep the store in dir as it is. Any writer may
// rewrite tables, and must not undo what the store's application has chosen.
func (con *console) optionsOf(dir string) *tamis.Options {
	m, err := con.readManifest(dir)
	switch {
	case err != nil: // Open makes the store, or says what is wrong
		return &tamis.Options{Keyring: con.keyring}
	case m.Options == nil:
		return &tamis.Options{Keyring: con.keyring, Filter: filtersOf(m)}
	}
	recorded := m.Options.Clamped()
	opts := &tamis.Options{
		Keyring:          con.keyring,
		MemtableBytes:    recorded.MemtableBytes,
		Compression:      compressions[recorded.Codec.String()],
		LargeValueBytes:  cmp.Or(recorded.LargeValueBytes, -1),
		KeepChangesBytes: recorded.KeepChangesBytes,
		Filter:           tamis.FilterOptions{BitsPerKey: recorded.BitsPerKey, PrefixLen: recorded.PrefixLen},
	}
	limitMemory(opts, writerMemoryBytes, writerMemoryBytes/2)
	switch {
	case recorded.BitsPerKey == 0:
		opts.Filter.Policy = tamis.FilterOff
	case recorded.RibbonFilters:
		opts.Filter.Policy = tamis.FilterRibbon
	case !recorded.TunedFilters:
		opts.Filter.Policy = tamis.FilterUniform
	}
	return opts
}

// limitMemory sets the budget, and keeps the memtable's size unless it is unset or above memtableBytes.
func limitMemory(opts *tamis.Options, memoryBytes, memtableBytes int64) {
	opts.MemoryBytes = memoryBytes
	opts.MemtableBytes = min(cmp.Or(opts.MemtableBytes, memtableBytes), memtableBytes)
}

// options returns the flags, over what the store in dir has.
func (w *writerOptions) options(dir string) (*tamis.Options, error) {
	if w.cmd.Flags().Changed("bits-per-key") && !(w.bitsPerKey > 0 && w.bitsPerKey <= maxBitsPerKey) {
		return nil, fmt.Errorf("--bits-per-key must be above 0 and at most %d; for no filters, give --filter-policy off", maxBitsPerKey)
	}
	opts := w.con.optionsOf(dir)
	w.apply(opts)
	return opts, nil
}

// apply lays the flags, which options has checked, over a store's own options.
func (w *writerOptions) apply(opts *tamis.Options) {
	filter := &opts.Filter
	changed := w.cmd.Flags().Changed
	if changed("bits-per-key") {
		filter.BitsPerKey = w.bitsPerKey
	}
	if changed("prefix-len") {
		filter.PrefixLen = w.prefixLen
	}
	asksForFilters := w.bitsPerKey > 0 || w.prefixLen > 0
	switch {
	case changed("filter-policy"):
		filter.Policy = policies[w.policy]
	case asksForFilters && filter.Policy == tamis.FilterOff:
		filter.Policy = tamis.FilterTuned
	}
	if changed("compression") {
		opts.Compression = compressions[w.compression]
	}
	if changed("keep-changes") {
		opts.KeepChangesBytes = int64(w.keepChanges.byteSize)
	}
	filter.BitsPerKey = cmp.Or(filter.BitsPerKey, defaultBitsPerKey)
}

// filtersOf works out the options that made the filters of a store that has recorded none, as in format 1.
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
