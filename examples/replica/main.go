// Replica keeps a copy of a live store in another process, and archives the store as it is written.
//
//	go run ./examples/replica
//
// That starts a writer and a replica, shows the replica's lag, and compares the two stores at the end.
// The parts to copy are in replica.go and writer.go. Each can also run alone, until its input ends:
//
//	go run ./examples/replica writer DIR
//	go run ./examples/replica replica DIR
package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/tamisdb/tamis"
)

// A role is what a process does.
type role string

const (
	writerRole  role = "writer"
	replicaRole role = "replica"
)

// A site is the directory that the processes share.
type site string

func (s site) writerDir() string  { return filepath.Join(string(s), "writer") }
func (s site) replicaDir() string { return filepath.Join(string(s), "replica") }
func (s site) archiveDir() string { return filepath.Join(string(s), "archive") }

var errUsage = errors.New("the arguments are writer DIR, replica DIR, or none")

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "replica:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	switch len(args) {
	case 0:
		return tour(os.Stdout, 500*time.Millisecond)
	case 2:
		return play(role(args[0]), site(args[1]))
	}
	return errUsage
}

// play runs one role until standard input ends, so that no process outlives the one that started it.
func play(r role, s site) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	go func() {
		_, _ = io.Copy(io.Discard, os.Stdin) // an error ends the input too
		cancel()
	}()
	switch r {
	case writerRole:
		return runWriter(ctx, s.writerDir(), s.archiveDir(), printLastCommit)
	case replicaRole:
		return runReplica(ctx, s.writerDir(), s.replicaDir(), printLastCommit)
	}
	return errUsage
}

// An observer is called with a process's own store each time that has changed.
type observer func(*tamis.DB) error

func printLastCommit(db *tamis.DB) error {
	n, err := lastCommit(db)
	if err != nil {
		return err
	}
	_, err = fmt.Println(n)
	return err
}
