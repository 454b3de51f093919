// Package testkit holds what the tests of the store's parts share: awkward
// keys, a plain model of a cursor, golden files and a bound on allocation.
// Only tests import it.
package testkit

import (
	"errors"
	"flag"
	"io/fs"
	"math/rand/v2"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"
)

var update = flag.Bool("update", false, "rewrite the listings, and create the golden files that are missing")

// Rand returns a generator that gives the same numbers for the same seed.
func Rand(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

// Scaled returns n, or a quarter of it for -short and under the race detector.
func Scaled(n int) int {
	if testing.Short() || Race {
		return max(n/4, 1)
	}
	return n
}

// Golden returns the bytes of testdata/name, a sample of a format. With -update
// it first creates the file from current, but it never replaces one: a release
// may have stored those bytes. To remake an unreleased sample, delete it first.
func Golden(t testing.TB, name string, current []byte) []byte {
	t.Helper()
	_, err := os.Stat(filepath.Join("testdata", name))
	return readTestdata(t, name, current, *update && errors.Is(err, fs.ErrNotExist))
}

// Listing returns the text of testdata/name, a list that grows with the code. With
// -update it first writes current there. Package release holds the released lines.
func Listing(t testing.TB, name, current string) string {
	t.Helper()
	return string(readTestdata(t, name, []byte(current), *update))
}

func readTestdata(t testing.TB, name string, current []byte, writeFirst bool) []byte {
	t.Helper()
	path := filepath.Join("testdata", name)
	if writeFirst {
		require.NoError(t, os.MkdirAll("testdata", 0o755))
		require.NoError(t, os.WriteFile(path, current, 0o644))
	}
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	return data
}

// AllocatesAtMost fails the test if run allocates more than perByte bytes for
// each byte of input, beyond an allowance for buffers of a fixed size.
func AllocatesAtMost(t testing.TB, perByte int, input []byte, run func()) {
	t.Helper()
	const allowance = 256 << 10
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	run()
	runtime.ReadMemStats(&after)
	require.LessOrEqual(t, after.TotalAlloc-before.TotalAlloc, allowance+uint64(perByte)*uint64(len(input)),
		"bytes allocated for an input of %d", len(input))
}
