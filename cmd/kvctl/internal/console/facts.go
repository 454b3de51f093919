package console

import (
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/internal/admin"
)

// DamageFacts is the rows of a report that list damage.
func (c *Console) DamageFacts(damage []string) [][]string {
	return ListFacts("Damage", damage, func(line string) string { return c.Paint(Red, escape.Harmless(plainWords(line))) })
}

// ListFacts gives each item a row, of which the first has the label.
func ListFacts[T any](label string, items []T, describe func(T) string) (facts [][]string) {
	for _, item := range items {
		facts, label = append(facts, []string{label, describe(item)}), ""
	}
	return facts
}

// DescribeRange gives the bounds whole, so that they can be typed in again.
func DescribeRange(r admin.KeyRange) string {
	switch from, to := `"`+escape.Text(r.Start)+`"`, `"`+escape.Text(r.End)+`"`; {
	case len(r.Start) == 0 && len(r.End) == 0:
		return "all keys"
	case len(r.Start) == 0:
		return "the keys before " + to
	case len(r.End) == 0:
		return "the keys from " + from + " on"
	default:
		return "the keys from " + from + " and before " + to
	}
}
