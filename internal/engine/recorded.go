package engine

import "github.com/tamisdb/tamis/internal/manifest"

// Recorded returns the options that shape the store's files, for its manifest.
func (c *Config) Recorded() *manifest.Options {
	return &manifest.Options{
		MemtableBytes: c.MemtableBytes,
		Compress:      c.Compress,
		BitsPerKey:    c.BitsPerKey,
		TunedFilters:  c.TunedFilters,
		PrefixLen:     c.PrefixLen,
	}
}
