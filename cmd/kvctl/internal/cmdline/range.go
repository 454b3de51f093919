package cmdline

import (
	"bytes"
	"errors"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
)

// KeyRange is the flags that choose a range of keys.
type KeyRange struct{ cmd *cobra.Command }

var rangeFlagNames = []string{"prefix", "from", "to"}

// RangeFlags gives a command --prefix, --from and --to.
func RangeFlags(cmd *cobra.Command) KeyRange {
	cmd.Flags().String("prefix", "", "only the keys that start with `TEXT`")
	cmd.Flags().String("from", "", "only the keys from `KEY` on")
	cmd.Flags().String("to", "", "only the keys before `KEY`, which is left out")
	return KeyRange{cmd}
}

// Given reports whether any of the flags is set.
func (k KeyRange) Given() bool { return slices.ContainsFunc(rangeFlagNames, k.cmd.Flags().Changed) }

func (k KeyRange) bound(name string, n escape.Notation) ([]byte, error) {
	return n.Parse(k.cmd.Flags().Lookup(name).Value.String())
}

// Parse returns the keys that meet all of the flags.
func (k KeyRange) Parse(n escape.Notation) (tamis.Range, error) {
	prefix, prefixErr := k.bound("prefix", n)
	from, fromErr := k.bound("from", n)
	to, toErr := k.bound("to", n)
	if err := errors.Join(prefixErr, fromErr, toErr); err != nil {
		return tamis.Range{}, err
	}
	if len(to) > 0 && bytes.Compare(from, to) > 0 {
		return tamis.Range{}, fmt.Errorf("--from %s sorts after --to %s; --from is always the lower bound", n.Quote(from), n.Quote(to))
	}
	r := tamis.Prefix(prefix)
	if bytes.Compare(from, r.Start) > 0 {
		r.Start = from
	}
	if len(to) > 0 && (len(r.End) == 0 || bytes.Compare(to, r.End) < 0) {
		r.End = to
	}
	return r, nil
}

// ParseStrictly is Parse for a delete, to which an empty flag must not mean "no bound".
func (k KeyRange) ParseStrictly(n escape.Notation) (tamis.Range, error) {
	for _, name := range rangeFlagNames {
		if b, err := k.bound(name, n); err == nil && len(b) == 0 && k.cmd.Flags().Changed(name) {
			return tamis.Range{}, fmt.Errorf("--%s is empty, so nothing was deleted; to delete every key, give --all alone", name)
		}
	}
	return k.Parse(n)
}
