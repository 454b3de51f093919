package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"runtime"
	"slices"
)

// turnAbout measures each subject once a round, in a new directory, and starts each round with another.
// It returns the samples by subject, and then by round.
func turnAbout[S fmt.Stringer, T any](c config, subjects []S, measure func(subject S, dir string) (T, error)) ([][]T, error) {
	samples := make([][]T, len(subjects))
	for round := range c.rounds {
		for turn := range subjects {
			i := (round + turn) % len(subjects)
			dir, err := os.MkdirTemp(c.dir, "feed-")
			if err != nil {
				return nil, err
			}
			runtime.GC() // so that no subject pays for another's garbage
			sample, err := measure(subjects[i], dir)
			if err := errors.Join(err, os.RemoveAll(dir)); err != nil {
				return nil, fmt.Errorf("%s: %w", subjects[i], err)
			}
			samples[i] = append(samples[i], sample)
		}
	}
	return samples, nil
}

// percentile returns the value that so many of a hundred lie below.
func percentile[T cmp.Ordered](values []T, percent int) T {
	sorted := slices.Sorted(slices.Values(values))
	return sorted[len(sorted)*percent/100]
}

func median[T cmp.Ordered](values []T) T { return percentile(values, 50) }

// medianOf returns the median of one figure of the samples.
func medianOf[S any, T cmp.Ordered](samples []S, figure func(S) T) T {
	var values []T
	for _, sample := range samples {
		values = append(values, figure(sample))
	}
	return median(values)
}
