package console

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/term"
)

// Progress is a bar on standard error. It draws nothing unless that is a
// terminal and the work takes a while. Its methods are safe for concurrent use.
type Progress struct {
	Label string
	total int64
	unit  func(int64) string
	Done  atomic.Int64
	// Stop erases the bar. Call it before printing; it may be called twice.
	Stop func()
}

// StartProgress starts a bar for total units of work, or 0 if that is not
// known. Unit is render.Bytes or render.Count, or nil to show only the time.
func (c *Console) StartProgress(label string, total int64, unit func(int64) string) *Progress {
	return c.StartProgressUnless(false, label, total, unit)
}

// StartProgressUnless is StartProgress for a command that may be using the terminal for its data.
func (c *Console) StartProgressUnless(hidden bool, label string, total int64, unit func(int64) string) *Progress {
	p := &Progress{Label: label, total: total, unit: unit, Stop: func() {}}
	if hidden || !c.ErrTerminal {
		return p
	}
	_ = c.Out.Flush() // Out keeps the error for main
	quit := make(chan struct{})
	var drawing sync.WaitGroup
	drawing.Go(func() { p.draw(c, quit) })
	p.Stop = sync.OnceFunc(func() {
		close(quit)
		drawing.Wait()
	})
	return p
}

func (p *Progress) Add(n int64) { p.Done.Add(n) }

// Write counts bytes, for io.TeeReader and io.MultiWriter.
func (p *Progress) Write(b []byte) (int, error) {
	p.Add(int64(len(b)))
	return len(b), nil
}

func (p *Progress) draw(c *Console, quit <-chan struct{}) {
	start, drawn := time.Now(), 0
	tick := time.NewTicker(200 * time.Millisecond)
	defer tick.Stop()
	for {
		select {
		case <-quit:
			if drawn > 0 {
				fmt.Fprintf(c.Err, "\r%*s\r", drawn+len("^C"), "")
			}
			return
		case <-tick.C:
			line := []rune(p.line(time.Since(start)))
			if width, _, err := term.GetSize(int(c.Err.Fd())); err == nil && width > 3 {
				line = line[:min(len(line), width-3)] // a line that wraps cannot be redrawn
			}
			fmt.Fprintf(c.Err, "\r%-*s", drawn, string(line))
			drawn = max(drawn, len(line))
		}
	}
}

func (p *Progress) line(elapsed time.Duration) string {
	const width = 24
	parts, done := []string{p.Label}, p.Done.Load()
	if p.total > 0 {
		share := min(1, float64(done)/float64(p.total))
		full := int(share * width)
		parts = append(parts, strings.Repeat("█", full)+strings.Repeat("░", width-full), fmt.Sprintf("%3d%%", int(100*share)))
	}
	if p.unit != nil {
		parts = append(parts, p.unit(done))
	}
	return strings.Join(append(parts, elapsed.Round(time.Second).String()), "  ")
}
