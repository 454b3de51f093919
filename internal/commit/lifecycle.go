package commit

// Start admits writes, to an empty layer and a new log. All earlier writes are
// in tables, and their logs are closed.
func (p *Pipeline) Start(active Layer, log *Log) {
	p.check.start()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.log = p.log.successor(log, active.Seq)
	p.activate(active)
	p.room.granted = false
	p.accept()
}

// Refuse makes new writes fail with err, until Start. Those already added go on.
func (p *Pipeline) Refuse(err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refuse(err)
}

// fail is called without the sequencer's or the log writer's lock.
func (p *Pipeline) fail(err error) {
	p.Refuse(err)
	p.host.Failed(err)
}

// Stop follows Refuse. It waits for the admitted writes, and returns the active
// layer as far as it became visible. It reports false if it has done so before.
func (p *Pipeline) Stop() (Layer, bool) {
	p.check.stop()
	p.mu.Lock()
	defer p.mu.Unlock()
	p.writers.enterDroppingLock(&p.mu, nil)
	defer p.release()
	p.withoutLock(p.log.stop)
	last := p.visibleLayer()
	p.active = Layer{Seq: last.Seq}
	p.table.Store(nil)
	return last, last.Table != nil
}

// Seal follows Stop, if the layers could not be flushed. It syncs the log, and
// marks all of it as acknowledged.
func (p *Pipeline) Seal() error { return p.logWriter().seal() }

// CloseLog closes the log with that number, if it is still open. Its writes are
// in tables, or the pipeline has stopped for good.
func (p *Pipeline) CloseLog(id uint64) { p.logWriter().closeLog(id) }

// LogBytes returns the length of the open log with that number, or 0.
func (p *Pipeline) LogBytes(id uint64) int64 { return p.logWriter().logBytes(id) }

func (p *Pipeline) logWriter() *logWriter {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.log
}
