package commit

import (
	"sync/atomic"
	"time"

	"github.com/tamisdb/tamis/internal/monitor"
)

// checkTime is how long a check of the files holds good.
const checkTime = time.Second

// A fileCheck has a write ask the host whether the files are still there, if nobody has
// lately. Its timer spares writes the clock, and stops when they do.
type fileCheck struct {
	due atomic.Bool

	mu    monitor.Turnstile // held during a check; before all other locks
	timer *time.Timer
}

// checkFilesIfDue comes before a write is admitted, which a failed check thus refuses.
func (p *Pipeline) checkFilesIfDue() {
	if p.check.due.Load() {
		p.checkFiles()
	}
}

func (p *Pipeline) checkFiles() {
	p.check.mu.Lock()
	defer p.check.mu.Unlock()
	if !p.check.due.Load() {
		return
	}
	if err := p.host.CheckFiles(); err != nil {
		p.fail(err)
	}
	p.check.due.Store(false)
	p.check.restart()
}

// start follows the making of a new log, which is as good as a check.
func (c *fileCheck) start() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.due.Store(false)
	c.restart()
}

// restart is called under mu.
func (c *fileCheck) restart() {
	if c.timer == nil {
		c.timer = time.AfterFunc(checkTime, func() { c.due.Store(true) })
	}
	c.timer.Reset(checkTime)
}

// stop waits for a check that is under way.
func (c *fileCheck) stop() {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer != nil {
		c.timer.Stop()
	}
	c.due.Store(false)
}
