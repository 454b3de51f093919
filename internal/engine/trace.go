package engine

import (
	"errors"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/version"
)

// Outcome is what one place had to say about a key.
type Outcome uint8

// The outcomes, as in the root package.
const (
	OutOfRange Outcome = iota
	FilterSaidNo
	FalsePositive
	Absent
	Found
	Deleted
	Expired
	KeptApart
)

// Trace is the way that one Get took.
type Trace struct {
	Steps []Step
	Found bool

	scratch stripe // takes the counts, which do not belong in Stats
}

// Step is one place that a Get looked at.
type Step struct {
	Level      int    // -1 for a memtable
	Table      string // empty for a memtable, and for a level that has no table around the key
	Outcome    Outcome
	BlockReads int
}

// Explain runs a Get, and records its way.
func (e *Engine) Explain(key []byte) (*Trace, error) {
	trace := new(Trace)
	_, err := e.Get(nil, key, &Query{WantValue: true, trace: trace})
	trace.Found = err == nil
	if errors.Is(err, errs.ErrNotFound) {
		err = nil
	}
	return trace, err
}

func (t *Trace) addMemtable(found bool) {
	step := Step{Level: -1, Outcome: Absent}
	if found {
		step.Outcome = Found
	}
	t.Steps = append(t.Steps, step)
}

func (t *Trace) addTable(r *version.Run, asked *version.Table, outcome Outcome, reads uint32) {
	step := Step{Level: r.Level, Outcome: outcome, BlockReads: int(reads)}
	if r.Level == 0 {
		asked = r.At(0)
	}
	if asked != nil {
		step.Table = storedir.FileName(asked.ID, storedir.TableSuffix)
	}
	t.Steps = append(t.Steps, step)
}

// addBlob follows the step that has found a reference.
func (t *Trace) addBlob(file *version.Blob, cached bool) {
	if t == nil {
		return
	}
	t.conclude(KeptApart)
	step := Step{Level: t.Steps[len(t.Steps)-1].Level, Table: storedir.FileName(file.ID, storedir.BlobSuffix), Outcome: Found}
	if !cached {
		step.BlockReads = 1
	}
	t.Steps = append(t.Steps, step)
}

// conclude says why what the last step found is not the value.
func (t *Trace) conclude(outcome Outcome) {
	if t != nil {
		t.Steps[len(t.Steps)-1].Outcome = outcome
	}
}

func (t *Trace) restart() {
	if t != nil {
		t.Steps = nil
	}
}
