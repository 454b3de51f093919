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
	// A step that is this many times too large is cut inside its tables of the target level.
	wideStep = 4

	// What a step takes in memory: for each run that it reads, to write, and to move large values.
	readingBytes = 72 << 10
	writingBytes = 512 << 10
	movingBytes  = 512 << 10
	minTableKeys = 256

	// A step moves about this many blob files' worth of values, at most.
	blobsPerStep = 2
)

// A Step is the part of a job that lies in a range of keys.
type Step struct {
	Range entry.Range
	// Replaced is the tables of the target level that go when the step lands.
	Replaced   []*version.Table
	InputBytes int64       // an estimate, of tables
	Limit      build.Limit // of each new table

	memoryBytes int64
	// group is the steps that share tables of the target level, and so land in one edit. Most are alone in theirs.
	group []*Step

	// Under job.landing.
	written, landed bool
	output          Output // in between
}

// A mark says that some bytes of input start at a key.
type mark struct {
	key   []byte
	bytes int64
	table *version.Table // set if they are a whole table of the target level
}

// divide cuts a job into steps that each write about one table and a few blob files
// of that size, and fit in a share of jobBytes of memory.
func divide(plan *pick.Plan, w Writer, jobBytes, blobBytes int64) []*Step {
	size := plan.Size()
	entryBytes := float64(size.Bytes) / float64(max(size.Keys, 1))
	keyBytes := build.KeyBytes(plan.Ribbon)
	tableKeys := max(jobBytes/3/keyBytes, minTableKeys)
	tableBytes := min(float64(plan.TableBytes), float64(tableKeys)*entryBytes/slack)
	surviving := 1.0
	if plan.Bottom {
		surviving = max(1-float64(size.DeadBytes)/float64(size.Bytes), 0)
	}

	runs := countRuns(&plan.Inputs)
	stepBytes := min(tableBytes/surviving, float64(size.Bytes)*slack)
	if plan.MovedBytes > 0 {
		stepBytes = min(stepBytes, float64(size.Bytes)*float64(blobsPerStep*blobBytes)/float64(plan.MovedBytes))
	}
	steps := cutter{w, int64(stepBytes / slack), stepBytes / float64(marksPerStep*runs)}.steps(plan)
	for _, step := range steps {
		expected := float64(step.InputBytes) * surviving
		evenBytes := expected / max(math.Round(expected/tableBytes), 1)
		step.Limit = build.Limit{Bytes: int64(slack*max(evenBytes, tableBytes)) + 1, Entries: tableKeys}
		keys := min(int64(float64(min(step.Limit.Bytes, step.InputBytes))/entryBytes), tableKeys)
		step.memoryBytes = keys*keyBytes + min(int64(runs)*readingBytes+writingBytes, step.InputBytes+plan.MovedBytes) + 1
		step.memoryBytes += min(movingBytes, plan.MovedBytes)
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

// A cutter finds the ranges of steps.
type cutter struct {
	writer    Writer
	stepBytes int64
	markBytes float64
}

// steps cuts between the tables of the target level, so that steps land one by one.
// Only where that leaves a wide step, under a table with few keys, does it cut inside them.
func (c cutter) steps(plan *pick.Plan) (steps []*Step) {
	upper := c.marksInside(slices.Concat(plan.Inputs[:plan.Target]...))
	var whole []mark
	for _, t := range plan.Inputs[plan.Target] {
		whole = append(whole, mark{t.Smallest, t.Bytes, t})
	}
	for _, step := range c.cut(slices.Concat(whole, upper)) {
		group := []*Step{step}
		if step.InputBytes >= wideStep*c.stepBytes && len(step.Replaced) > 0 {
			group = c.cutInside(step, upper)
		}
		for _, member := range group {
			member.group = group
		}
		steps = append(steps, group...)
	}
	return steps
}

func (c cutter) cutInside(wide *Step, upper []mark) []*Step {
	marks := c.marksInside(wide.Replaced)
	for _, m := range upper {
		if wide.Range.Contains(m.key) {
			marks = append(marks, m)
		}
	}
	group := c.cut(marks)
	first, last := group[0], group[len(group)-1]
	first.Range.Start, last.Range.End = wide.Range.Start, wide.Range.End
	last.Replaced = wide.Replaced
	return group
}

// marksInside returns a mark for every markBytes of the tables.
func (c cutter) marksInside(tables []*version.Table) (marks []mark) {
	for _, t := range tables {
		keys := [][]byte{t.Smallest}
		if parts := min(float64(t.Bytes)/c.markBytes, float64(t.Blocks)); parts >= 2 {
			keys = append(keys, c.writer.Landmarks(t, int(parts))...)
		}
		for _, key := range keys {
			marks = append(marks, mark{key: key, bytes: t.Bytes / int64(len(keys))})
		}
	}
	return marks
}

// cut starts a new step wherever it may once the last has stepBytes, unless little is left.
func (c cutter) cut(marks []mark) []*Step {
	slices.SortStableFunc(marks, func(a, b mark) int { return bytes.Compare(a.key, b.key) })
	var left int64
	for _, m := range marks {
		left += m.bytes
	}
	step := new(Step)
	steps := []*Step{step}
	taken := marks[0].key // the step has to hold this key
	for _, m := range marks {
		if step.InputBytes >= c.stepBytes && left >= c.stepBytes/2 && bytes.Compare(m.key, taken) > 0 {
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
