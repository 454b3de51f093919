package main

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"strconv"
	"sync/atomic"
	"time"
)

// A process is this program, run again in one role.
type process struct {
	role  role
	cmd   *exec.Cmd
	input io.Closer
	// commit is the last that the process has reported to be in its store.
	commit atomic.Int64

	ended chan struct{}
	err   error // set before ended is closed
}

// start runs a role, whose remarks and errors go to log.
func start(r role, s site, log io.Writer) (*process, error) {
	program, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(program, string(r), string(s))
	cmd.Stderr = log
	input, err := cmd.StdinPipe()
	if err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &process{role: r, cmd: cmd, input: input, ended: make(chan struct{})}
	go p.watch(output)
	return p, nil
}

func (p *process) watch(output io.Reader) {
	defer close(p.ended)
	readErr := p.readCommits(output)
	if err := errors.Join(readErr, p.cmd.Wait()); err != nil {
		p.err = fmt.Errorf("the %s: %w", p.role, err)
	}
}

func (p *process) readCommits(output io.Reader) error {
	lines := bufio.NewScanner(output)
	for lines.Scan() {
		n, err := strconv.ParseInt(lines.Text(), 10, 64)
		if err != nil {
			return errors.Join(err, p.cmd.Process.Kill())
		}
		p.commit.Store(n)
	}
	return lines.Err()
}

// await returns once the process has commit n in its store.
func (p *process) await(n int64) error {
	for p.commit.Load() < n {
		select {
		case <-p.ended:
			return errors.Join(fmt.Errorf("the %s ended before commit %d", p.role, n), p.err)
		case <-time.After(time.Millisecond):
		}
	}
	return nil
}

// stop asks the process to end, and waits for that.
func (p *process) stop() error {
	p.input.Close()
	<-p.ended
	return p.err
}

// kill ends the process as a crash would, unless it has ended already.
func (p *process) kill() {
	_ = p.cmd.Process.Kill() // fails only if it has ended
	<-p.ended
}
