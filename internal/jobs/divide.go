package jobs

import (
	"bytes"
	"math"
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

const (
	// marksPerStep is how finely a step's size is measured, for each run.
	marksPerStep = 4
	// slack lets a table outgrow its estimate, so that a step seldom ends in a tiny one.
	slack = 1.25

	// What a step takes in memory: for each key until its table is finished, for each run that it reads, and to write.
	hashBytes    = 8
	readingBytes = 72 << 10
	writingBytes = 512 << 10
	minTableKeys = 256
)

// A Step is the part of a job that lies in a range of keys.
type Step struct {
	Range entry.Range
	// Replaced is the tables of the target level in the range. None reaches out of it.
	Replaced   []*version.Table
	InputBytes int64       // an estimate
	Limit      build.Limit // of each new table

	memoryBytes int64
	landed      bool // under job.landing
}

// A mark says that some bytes of input start at a key.
type mark struct {
	key   []byte
	bytes int64
	table *version.Table // set if they are a whole table of the target level
}

// divide cuts a job into steps that each write about one table, and fit in a share of jobBytes of memory.
func divide(plan *pick.Plan, w Writer, jobBytes int64) []*Step {
	size := plan.Size()
	entryBytes := float64(size.Bytes) / float64(max(size.Keys, 1))
	tableKeys := max(jobBytes/3/hashBytes, minTableKeys)
	tableBytes := min(float64(plan.TableBytes), float64(tableKeys)*entryBytes/slack)
	surviving := 1.0
	if plan.Bottom {
		surviving = max(1-float64(size.DeadBytes)/float64(size.Bytes), 0)
	}

	runs := countRuns(&plan.Inputs)
	stepBytes := min(tableBytes/surviving, float64(size.Bytes)*slack)
	steps := cut(marksOf(plan, w, stepBytes/float64(marksPerStep*runs)), int64(stepBytes/slack))
	for _, step := range steps {
		expected := float64(step.InputBytes) * surviving
		evenBytes := expected / max(math.Round(expected/tableBytes), 1)
		step.Limit = build.Limit{Bytes: int64(slack*max(evenBytes, tableBytes)) + 1, Entries: tableKeys}
		keys := min(int64(float64(min(step.Limit.Bytes, step.InputBytes))/entryBytes), tableKeys)
		step.memoryBytes = keys*hashBytes + min(int64(runs)*readingBytes+writingBytes, step.InputBytes) + 1
	}
	return steps
}

func countRuns(inputs *version.Levels) int {
	runs := len(inputs[0])
	for _, tables := range inputs[1:] {
		runs += min(len(tables), 1)
	}
	return runs
}

// marksOf returns the marks of a job's inputs in key order. The upper tables get one for every so many bytes.
func marksOf(plan *pick.Plan, w Writer, every float64) (marks []mark) {
	for _, t := range plan.Inputs[plan.Target] {
		marks = append(marks, mark{t.Smallest, t.Bytes, t})
	}
	for _, t := range slices.Concat(plan.Inputs[:plan.Target]...) {
		keys := [][]byte{t.Smallest}
		if parts := min(float64(t.Bytes)/every, float64(t.Blocks)); parts >= 2 {
			keys = append(keys, w.Landmarks(t, int(parts))...)
		}
		for _, key := range keys {
			marks = append(marks, mark{key: key, bytes: t.Bytes / int64(len(keys))})
		}
	}
	slices.SortStableFunc(marks, func(a, b mark) int { return bytes.Compare(a.key, b.key) })
	return marks
}

// cut starts a new step wherever it may once the last has stepBytes, unless little is left.
func cut(marks []mark, stepBytes int64) []*Step {
	var left int64
	for _, m := range marks {
		left += m.bytes
	}
	step := new(Step)
	steps := []*Step{step}
	taken := marks[0].key // the step has to hold this key
	for _, m := range marks {
		if step.InputBytes >= stepBytes && left >= stepBytes/2 && bytes.Compare(m.key, taken) > 0 {
			step.Range.End = m.key
			step = &Step{Range: entry.Range{Start: m.key}}
			steps = append(steps, step)
		}
		step.InputBytes += m.bytes
		left -= m.bytes
		if m.table != nil {
			step.Replaced = append(step.Replaced, m.table)
			taken = m.table.Largest
		} else if bytes.Compare(m.key, taken) > 0 {
			taken = m.key
		}
	}
	return steps
}
