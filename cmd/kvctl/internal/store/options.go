package store

import (
	"cmp"
	"fmt"
	"math"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/internal/batch"
	"github.com/tamisdb/tamis/internal/lines"
	"github.com/tamisdb/tamis/internal/manifest"
)

const (
	DefaultBitsPerKey = 10
	MaxBitsPerKey     = 64
	// writerMemoryBytes is the budget of a command that writes, unless it sets a smaller one.
	writerMemoryBytes = 256 << 20
)

var (
	Policies = map[string]tamis.FilterPolicy{
		"tuned": tamis.FilterTuned, "uniform": tamis.FilterUniform, "off": tamis.FilterOff, "ribbon": tamis.FilterRibbon,
	}
	compressions = map[string]tamis.Compression{"snappy": tamis.Snappy, "none": tamis.NoCompression, "zstd": tamis.Zstd}
)

// WriterOptions is the flags of a command that writes many tables.
type WriterOptions struct {
	con                 *console.Console
	cmd                 *cobra.Command
	bitsPerKey          float64
	prefixLen           int
	policy, compression string
	keepChanges         cmdline.SizeOrNone
}

// WriterFlags gives a command the flags that override a store's own options.
func WriterFlags(con *console.Console, cmd *cobra.Command) *WriterOptions {
	w := &WriterOptions{con: con, cmd: cmd, compression: "snappy"}
	cmd.Flags().Float64Var(&w.bitsPerKey, "bits-per-key", 0, "give new filters `N` bits a key (default: the store's, or 10)")
	cmd.Flags().Var(cmdline.UpTo(&w.prefixLen, batch.MaxKeyBytes), "prefix-len", "filter the keys' first `N` bytes too (default: the store's, or 0)")
	cmdline.ChoiceFlag(cmd, &w.policy, "filter-policy", "how levels share the bits (default: the store's)", "tuned", "uniform", "off", "ribbon")
	cmdline.ChoiceFlag(cmd, &w.compression, "compression", "for new files, in place of the store's own", "snappy", "none", "zstd")
	cmd.Flags().Var(&w.keepChanges, "keep-changes", "keep this much history for watch and archive, as in 1GiB, or 0 (default: the store's)")
	return w
}

// OptionsOf returns the options that keep the store in dir as it is. Any writer may
// rewrite tables, and must not undo what the store's application has chosen.
func OptionsOf(con *console.Console, dir string) *tamis.Options {
	m, err := ReadManifest(con, dir)
	switch {
	case err != nil: // Open makes the store, or says what is wrong
		return &tamis.Options{Keyring: con.Keyring}
	case m.Options == nil:
		return &tamis.Options{Keyring: con.Keyring, Filter: filtersOf(m)}
	}
	recorded := m.Options.Clamped()
	opts := &tamis.Options{
		Keyring:          con.Keyring,
		MemtableBytes:    recorded.MemtableBytes,
		Compression:      compressions[recorded.Codec.String()],
		LargeValueBytes:  cmp.Or(recorded.LargeValueBytes, -1),
		KeepChangesBytes: recorded.KeepChangesBytes,
		Filter:           tamis.FilterOptions{BitsPerKey: recorded.BitsPerKey, PrefixLen: recorded.PrefixLen},
	}
	LimitMemory(opts, writerMemoryBytes, writerMemoryBytes/2)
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

// LimitMemory sets the budget, and keeps the memtable's size unless it is unset or above memtableBytes.
func LimitMemory(opts *tamis.Options, memoryBytes, memtableBytes int64) {
	opts.MemoryBytes = memoryBytes
	opts.MemtableBytes = min(cmp.Or(opts.MemtableBytes, memtableBytes), memtableBytes)
}

// Options returns the flags, over what the store in dir has.
func (w *WriterOptions) Options(dir string) (*tamis.Options, error) {
	if w.cmd.Flags().Changed("bits-per-key") && !(w.bitsPerKey > 0 && w.bitsPerKey <= MaxBitsPerKey) {
		return nil, fmt.Errorf("--bits-per-key must be above 0 and at most %d; for no filters, give --filter-policy off", MaxBitsPerKey)
	}
	opts := OptionsOf(w.con, dir)
	w.Apply(opts)
	return opts, nil
}

// Apply lays the flags, which Options has checked, over a store's own options.
func (w *WriterOptions) Apply(opts *tamis.Options) {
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
		filter.Policy = Policies[w.policy]
	case asksForFilters && filter.Policy == tamis.FilterOff:
		filter.Policy = tamis.FilterTuned
	}
	if changed("compression") {
		opts.Compression = compressions[w.compression]
	}
	if changed("keep-changes") {
		opts.KeepChangesBytes = int64(w.keepChanges.ByteSize)
	}
	filter.BitsPerKey = cmp.Or(filter.BitsPerKey, DefaultBitsPerKey)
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
	bits := min(max(math.Round((least+most)/2), 1), MaxBitsPerKey)
	if least <= DefaultBitsPerKey*stray && DefaultBitsPerKey <= most*stray {
		bits = DefaultBitsPerKey
	}
	return tamis.FilterOptions{BitsPerKey: bits, PrefixLen: newest.Filter.PrefixLen}
}

// WarnWithoutHistory warns if the store in dir keeps no changes.
func WarnWithoutHistory(con *console.Console, dir, consequence string) {
	if OptionsOf(con, dir).KeepChangesBytes == 0 {
		con.Warnf("%s keeps no history, so %s. Set KeepChangesBytes in its program, or run: kvctl compact %s --keep-changes 1GiB", dir, consequence, dir)
	}
}
