package main

import (
	"fmt"
	"io"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/dustin/go-humanize"
	"golang.org/x/term"
)

const (
	redrawInterval = 200 * time.Millisecond
	logInterval    = 10 * time.Second
)

// progress shows one step. On a terminal it redraws a line, and elsewhere it adds one now and then.
type progress struct {
	keys atomic.Int64

	out     io.Writer
	step    string
	total   int64 // 0 if it is not known
	start   time.Time
	quit    chan struct{}
	drawing sync.WaitGroup
}

func startProgress(out io.Writer, step string, total int64) *progress {
	p := &progress{out: out, step: step, total: total, start: time.Now(), quit: make(chan struct{})}
	if file, ok := out.(*os.File); ok && term.IsTerminal(int(file.Fd())) {
		p.drawing.Go(p.redraw)
	} else {
		fmt.Fprintln(out, step)
		p.drawing.Go(p.log)
	}
	return p
}

// stop leaves the terminal's line empty.
func (p *progress) stop() {
	close(p.quit)
	p.drawing.Wait()
}

func (p *progress) redraw() {
	width := 0
	for p.await(redrawInterval) {
		line := p.line()
		width = max(width, len(line))
		fmt.Fprintf(p.out, "\r%-*s", width, line)
	}
	fmt.Fprintf(p.out, "\r%*s\r", width+len("^C"), "")
}

func (p *progress) log() {
	for p.await(logInterval) {
		fmt.Fprintln(p.out, p.line())
	}
}

// await reports false once the step has ended.
func (p *progress) await(interval time.Duration) bool {
	select {
	case <-p.quit:
		return false
	case <-time.After(interval):
		return true
	}
}

func (p *progress) line() string {
	line := p.step
	keys := p.keys.Load()
	if keys > 0 {
		line += "  " + countKeys(keys)
	}
	if p.total > 0 {
		line += fmt.Sprintf("  %d%%", 100*keys/p.total)
	}
	return line + "  " + time.Since(p.start).Round(time.Second).String()
}

func countKeys(n int64) string {
	if n == 1 {
		return "1 key"
	}
	return humanize.Comma(n) + " keys"
}
