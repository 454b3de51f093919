package tamis

import "github.com/tamisdb/tamis/internal/engine"

// Trace is the way that one Get takes, from the newest data to the oldest. It
// ends at the first place that has a version of the key, and for a large value with
// one more step: its blob file, under the level of the table that refers to it.
type Trace struct {
	Found bool        `json:"found"`
	Steps []TraceStep `json:"steps"`
}

// TraceStep is one place that a Get looks at.
type TraceStep struct {
	// Level is -1 for a memtable.
	Level int `json:"level"`
	// Table is the file's name. It is empty for a memtable, and for a level in
	// which no table's bounds hold the key.
	Table   string  `json:"table,omitempty"`
	Outcome Outcome `json:"outcome"`
	// BlockReads is the data blocks fetched from the file, as opposed to the cache.
	BlockReads int `json:"block_reads"`
}

// Outcome is what one place has to say about a key.
type Outcome string

// The outcomes. Their texts are for good, but a later release may add others.
const (
	OutcomeOutOfRange    Outcome = "out of range"   // outside the bounds, so not even the filter is asked
	OutcomeFilterSaidNo  Outcome = "filter said no" // a read saved
	OutcomeFalsePositive Outcome = "false positive" // the filter said maybe, and the key is not there
	OutcomeAbsent        Outcome = "absent"         // not in a memtable, or in a table with no filter to ask
	OutcomeFound         Outcome = "found"
	OutcomeDeleted       Outcome = "deleted" // by Delete or DeleteRange
	OutcomeExpired       Outcome = "expired"
	OutcomeKeptApart     Outcome = "kept apart" // the key is there, and the next step reads its large value
)

var outcomes = [...]Outcome{
	engine.OutOfRange: OutcomeOutOfRange, engine.FilterSaidNo: OutcomeFilterSaidNo, engine.FalsePositive: OutcomeFalsePositive,
	engine.Absent: OutcomeAbsent, engine.Found: OutcomeFound, engine.Deleted: OutcomeDeleted, engine.Expired: OutcomeExpired,
	engine.KeptApart: OutcomeKeptApart,
}

// Explain looks key up as Get does, and returns the way. An absent key is no
// error. The lookup does not count in Stats.
func (db *DB) Explain(key []byte) (Trace, error) {
	raw, err := db.engine.Explain(key)
	trace := Trace{Found: raw.Found, Steps: make([]TraceStep, len(raw.Steps))}
	for i, step := range raw.Steps {
		trace.Steps[i] = TraceStep{step.Level, step.Table, outcomes[step.Outcome], step.BlockReads}
	}
	return trace, err
}
