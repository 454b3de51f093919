package loss

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// exampleBytes is how much of a key a report shows.
const exampleBytes = 60

// A Tally counts the losses of one pass over a store.
type Tally struct {
	accepted []Kind
	found    map[Kind]*finding
	refused  bool
}

type finding struct {
	count   int64
	example string
}

// NewTally returns an empty Tally, for a user who has accepted those kinds.
func NewTally(accepted []Kind) *Tally {
	return &Tally{accepted: accepted, found: map[Kind]*finding{}}
}

// Add counts one loss. Where is the key, bucket or file that suffers it.
func (t *Tally) Add(kind Kind, where []byte) {
	if known := t.found[kind]; known != nil {
		known.count++
		return
	}
	example := fmt.Sprintf("%q", where[:min(len(where), exampleBytes)])
	if len(where) > exampleBytes {
		example += "..."
	}
	t.found[kind] = &finding{count: 1, example: example}
	if kind.needsConsent() && !slices.Contains(t.accepted, kind) {
		t.refused = true
	}
}

// Refused reports whether a loss was found that is not accepted.
func (t *Tally) Refused() bool { return t.refused }

// Err returns the refusal, or nil if every loss that was found is accepted.
func (t *Tally) Err() error {
	if !t.Refused() {
		return nil
	}
	var words []string
	for _, kind := range t.kinds() {
		if kind.needsConsent() {
			words = append(words, string(kind))
		}
	}
	return fmt.Errorf("no store was made, because Tamis cannot hold all that the old one does:\n%sTo go on all the same, run again with --accept %s",
		t.Report(), strings.Join(words, ","))
}

// Report has a line for each kind that was found.
func (t *Tally) Report() string {
	var report strings.Builder
	for _, kind := range t.kinds() {
		found := t.found[kind]
		fmt.Fprintf(&report, "  %s: %d, first at %s: %s\n", kind, found.count, found.example, meanings[kind])
	}
	return report.String()
}

func (t *Tally) kinds() []Kind { return slices.Sorted(maps.Keys(t.found)) }
