package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"time"
)

const tourSteps = 6

// tour runs a writer and a replica, prints their progress after each step of time, and compares their stores.
func tour(w io.Writer, step time.Duration) error {
	dir, err := os.MkdirTemp("", "replica")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	s := site(dir)
	if err := runBoth(w, s, step); err != nil {
		return err
	}
	keys, err := compareStores(s)
	if err != nil {
		return err
	}
	fmt.Fprintf(w, "The two stores are equal: %d keys, with their values and expiries.\n", keys)
	return nil
}

func runBoth(w io.Writer, s site, step time.Duration) error {
	writer, err := start(writerRole, s, os.Stderr)
	if err != nil {
		return err
	}
	defer writer.kill()
	// So that the replica's snapshot has something in it.
	if err := writer.await(20); err != nil {
		return err
	}
	replica, err := start(replicaRole, s, os.Stderr)
	if err != nil {
		return err
	}
	defer replica.kill()
	if err := replica.await(1); err != nil {
		return err
	}

	for range tourSteps {
		time.Sleep(step)
		applied := replica.commit.Load()
		written := writer.commit.Load()
		// The replica's report of a commit can overtake the writer's.
		lag := max(written-applied, 0)
		fmt.Fprintf(w, "The writer is at commit %4d, and the replica %d behind.\n", written, lag)
	}
	return stopInStep(writer, replica)
}

// stopInStep stops the writer, and then the replica once that has caught up.
func stopInStep(writer, replica *process) error {
	if err := writer.stop(); err != nil {
		return err
	}
	err := replica.await(writer.commit.Load())
	return errors.Join(err, replica.stop())
}
