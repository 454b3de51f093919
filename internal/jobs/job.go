package jobs

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/tamisdb/tamis/internal/build"
	"github.com/tamisdb/tamis/internal/catalog"
	"github.com/tamisdb/tamis/internal/monitor"
	"github.com/tamisdb/tamis/internal/pick"
	"github.com/tamisdb/tamis/internal/version"
)

// A job is a compaction. It is cut into steps by key, which run side by side and
// land one by one, so that the spare disk space that it needs is a few tables.
//
// A step replaces its part of the target level. The upper tables stay until every step
// over them has landed. Until then they hide their own copies, which does no harm.
type job struct {
	*pick.Plan
	request *request // that it is for, or nil
	ctx     context.Context
	cancel  context.CancelFunc
	// workBytes is its inputs, and the values that it moves.
	workBytes int64

	// Under Scheduler.mu.
	steps      []*Step // nil until a worker has divided the job
	started    int     // steps
	workers    int
	doneBytes  int64 // of workBytes
	leftValues bool  // that it could not read
	err        error

	landing monitor.Turnstile
	landed  int            // the steps before this one all have
	upper   version.Levels // the inputs above the target level that are still there
}

func (s *Scheduler) addJob(ctx context.Context, plan *pick.Plan) *job {
	j := &job{Plan: plan, workBytes: plan.Size().Bytes + plan.MovedBytes, landing: monitor.NewTurnstile(), upper: plan.Inputs}
	j.upper[plan.Target] = nil
	j.ctx, j.cancel = context.WithCancel(ctx)
	if len(s.jobs) == 0 {
		s.throttle.progressed = time.Now()
	}
	s.jobs = append(s.jobs, j)
	return j
}

func (j *job) landsInGroups() bool {
	return slices.ContainsFunc(j.steps, func(step *Step) bool { return len(step.group) > 1 })
}

func (j *job) hasStepsToStart() bool {
	switch {
	case j.ctx.Err() != nil:
		return false
	case j.steps == nil:
		return j.workers == 0
	}
	return j.started < len(j.steps)
}

// startStep reports false if there is no memory for it. It is called under mu.
func (s *Scheduler) startStep(j *job) bool {
	work, memory := func() error { return s.prepare(j) }, int64(0)
	if j.steps != nil {
		step, vintage := j.steps[j.started], s.vintage
		work, memory = func() error { return s.runStep(j, step, vintage) }, step.memoryBytes+build.CodecBytes(s.config.Values.Codec)
		if !s.config.Ledger.Reserve(memory) {
			return false
		}
		j.started++
	}
	s.workers++
	j.workers++
	s.goroutines.Go(func() {
		err := work()
		s.config.Ledger.Release(memory)
		s.mu.Update(func() {
			s.workers--
			j.workers--
			if err != nil && j.ctx.Err() == nil {
				j.err = fmt.Errorf("compact into level %d: %w", j.Target, err)
				j.cancel()
			}
			s.poke()
		})
	})
	return true
}

// prepare divides a job into steps. A move needs none.
func (s *Scheduler) prepare(j *job) (err error) {
	steps := []*Step{}
	if j.Move {
		edit := version.Edit{Removed: j.Inputs}
		edit.Added[j.Target] = j.Inputs[j.Top]
		err = s.config.Catalog.Install(&catalog.Edit{Edit: edit})
	} else {
		blobBytes := s.config.Policy.BlobBytesIn(s.config.Catalog.Current().Blobs.Bytes)
		steps = divide(j.Plan, s.config.Writer, s.config.Ledger.JobBytes(), blobBytes)
	}
	s.mu.Update(func() { j.steps = steps })
	return err
}

func (s *Scheduler) runStep(j *job, step *Step, vintage uint64) error {
	start := time.Now()
	// The version comes first, so that the horizon has every snapshot that is older than it.
	v := s.config.Catalog.Published().Version
	horizon := s.config.Horizon()
	output, err := s.config.Writer.Merge(j.ctx, j.Plan, step, v, &horizon)
	if err != nil {
		return err
	}
	for _, t := range output.Tables {
		t.Vintage = vintage
	}
	if err := s.land(j, step, output); err != nil {
		return err
	}
	s.config.Catalog.Sweep() // before the next step takes more of the disk
	took := time.Since(start)
	workBytes := int64(float64(step.InputBytes) * float64(j.workBytes) / float64(j.workBytes-j.MovedBytes))
	s.mu.Update(func() {
		j.doneBytes += workBytes
		s.counters.Compactions.Bytes += output.bytes()
		s.counters.Compactions.Time += took
		s.counters.BlobBytes += output.blobBytes()
		s.noteMoved(j, &output)
		s.throttle.mergeSpeed.Record(workBytes, took)
		s.throttle.progressed = time.Now()
	})
	return nil
}

// land installs the tables of a step's group, if that step is the last of them to be written.
func (s *Scheduler) land(j *job, step *Step, output Output) error {
	j.landing.Lock()
	defer j.landing.Unlock()
	step.written, step.output = true, output
	if slices.ContainsFunc(step.group, func(member *Step) bool { return !member.written }) {
		return nil
	}
	landed := j.landed
	for landed < len(j.steps) && (j.steps[landed].landed || j.steps[landed].group[0] == step.group[0]) {
		landed++
	}
	var edit catalog.Edit
	if landed == len(j.steps) {
		edit.Removed = j.upper
	} else {
		edit.Removed = passed(&j.upper, j.steps[landed].Range.Start)
	}
	for _, member := range step.group {
		edit.Removed[j.Target] = append(edit.Removed[j.Target], member.Replaced...)
		edit.Added[j.Target] = append(edit.Added[j.Target], member.output.Tables...)
		edit.Blobs = append(edit.Blobs, member.output.Blobs...)
		member.output = Output{} // the files are the catalog's now, even if the edit fails
	}
	if err := s.config.Catalog.Install(&edit); err != nil {
		return err
	}
	for _, member := range step.group {
		member.landed = true
	}
	j.landed = landed
	for level := range j.Target {
		j.upper[level] = j.upper[level][len(edit.Removed[level]):]
	}
	return nil
}

// passed returns the upper tables that can go once all keys before frontier have landed.
// A table must outlast the older inputs under it, or those would show. Level 0 goes last.
func passed(upper *version.Levels, frontier []byte) (gone version.Levels) {
	for level := version.LastLevel; level > 0; level-- {
		tables := upper[level]
		stays := slices.IndexFunc(tables, func(t *version.Table) bool { return bytes.Compare(t.Largest, frontier) >= 0 })
		if stays < 0 {
			gone[level] = tables
			continue
		}
		gone[level] = tables[:stays]
		if bytes.Compare(tables[stays].Smallest, frontier) < 0 {
			frontier = tables[stays].Smallest
		}
	}
	return gone
}

// endIdleJobs ends the jobs that have no worker, and need none. It is called under mu.
func (s *Scheduler) endIdleJobs() {
	s.jobs = slices.DeleteFunc(s.jobs, func(j *job) bool {
		if j.workers > 0 || j.hasStepsToStart() {
			return false
		}
		s.end(j)
		return true
	})
}

func (s *Scheduler) end(j *job) {
	finished := j.ctx.Err() == nil
	j.cancel()
	s.discardUnlanded(j)
	switch {
	case j.err != nil:
		s.noteTrouble(j.err)
	case finished:
		if !j.leftValues {
			s.trouble.delay = 0
		}
		if !j.Move {
			s.counters.Compactions.Count++
		}
	}
	if r := j.request; r != nil {
		r.job, r.err = nil, cmp.Or(r.err, j.err)
		if finished {
			r.pass(j.Span)
		}
	}
	s.agenda.ClaimEnded(j.Claim)
	s.assessor.ask(&assessment{claims: []pick.Claim{j.Claim}})
}

// discardUnlanded gives up the files that wait for the rest of their group. The job has no worker left.
func (s *Scheduler) discardUnlanded(j *job) {
	for _, step := range j.steps {
		s.config.Catalog.DiscardOpened(step.output.Tables, step.output.Blobs)
		step.output = Output{}
	}
}
