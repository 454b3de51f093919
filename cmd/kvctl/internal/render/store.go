package render

import (
	"fmt"
	"strconv"

	"github.com/tamisdb/tamis"
)

// Bits gives bits a key with no more digits than they have.
func Bits(bits float64) string { return strconv.FormatFloat(bits, 'f', -1, 64) }

// Level names a level: L0.
func Level(number int) string { return fmt.Sprintf("L%d", number) }

// Filters describes a store's filters.
func Filters(f tamis.FilterOptions) string {
	switch {
	case f.Policy == tamis.FilterOff:
		return "no filters"
	case f.PrefixLen > 0:
		return fmt.Sprintf("filters of %s bits a key, with prefixes of %s", Bits(f.BitsPerKey), Counted(f.PrefixLen, "byte"))
	}
	return fmt.Sprintf("filters of %s bits a key", Bits(f.BitsPerKey))
}
