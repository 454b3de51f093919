package rigs

import (
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

func writeCalls(t *testing.T) int {
	counters, err := os.ReadFile("/proc/self/io")
	if err != nil {
		t.Skip("the kernel does not count calls:", err)
	}
	calls, err := strconv.Atoi(string(regexp.MustCompile(`syscw: (\d+)`).FindSubmatch(counters)[1]))
	require.NoError(t, err)
	return calls
}

func TestWrittenPutsMakeFewSystemCalls(t *testing.T) {
	t.Parallel()
	inOwnProcess(t, func() {
		const keys = 100_000
		dir := t.TempDir()
		db, before := open(t, dir, tamis.Options{}), writeCalls(t)
		putNumbered(t, db, 0, keys, tamis.Written)
		require.Less(t, writeCalls(t)-before, keys/500)
		requireNumbered(t, open(t, dir, tamis.Options{ReadOnly: true}), keys)

		require.NoError(t, db.Close())
		maps, err := os.ReadFile("/proc/self/maps")
		require.NoError(t, err)
		require.NotContains(t, string(maps), dir, "a mapping outlives Close")
	})
}

func TestAFullDiskUnderAMappingIsAnError(t *testing.T) {
	mount := mountTmpfs(t)
	dir, filler := filepath.Join(mount, "store"), filepath.Join(mount, "filler")
	db, n := open(t, dir, tamis.Options{}), 10_000
	putNumbered(t, db, 0, n, tamis.Written)
	require.ErrorIs(t, os.WriteFile(filler, make([]byte, 33*mib), 0o600), syscall.ENOSPC)
	var err error
	for ; err == nil; n++ {
		err = db.Put(numberedKey(n), numberedValue(n), tamis.Written)
	}
	require.ErrorIs(t, err, syscall.ENOSPC)
	requireNumbered(t, open(t, dir, tamis.Options{ReadOnly: true}), n-1)
	require.NoError(t, os.Remove(filler))
	awaitResumption(t, db, n)
}
