package main

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/secretfile"
)

func TestMain(m *testing.M) {
	_ = os.Unsetenv(secretfile.Variable)
	os.Exit(m.Run())
}

// contents maps keys to values.
type contents map[string]string

// numbered returns n keys from a number on. Some values are empty, and some large.
func numbered(from, n int) contents {
	data := contents{}
	for i := from; i < from+n; i++ {
		repeats := i % 9
		if i%100 == 1 {
			repeats = 2000
		}
		data[fmt.Sprintf("key%06d", i)] = strings.Repeat(fmt.Sprint(i, "."), repeats)
	}
	return data
}

// migrate runs the command, and checks that the old store stays as it was and that no temporary file is left.
func migrate(t *testing.T, old string, flags ...string) (newDir, stdout string, err error) {
	t.Helper()
	newDir = filepath.Join(t.TempDir(), "new")
	temporary := t.TempDir()
	t.Setenv("TMPDIR", temporary)
	before := fingerprint(t, old)
	var out bytes.Buffer
	err = run(t.Context(), append(flags, old, newDir), &out, io.Discard)
	require.Equal(t, before, fingerprint(t, old))
	require.Empty(t, glob(t, temporary, "*"))
	if err != nil {
		require.NoDirExists(t, newDir)
	}
	return newDir, out.String(), err
}

func migrated(t *testing.T, old string, flags ...string) *tamis.DB {
	t.Helper()
	newDir, _, err := migrate(t, old, flags...)
	require.NoError(t, err)
	db, err := tamis.Open(newDir, nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	return db
}

func requireRefused(t *testing.T, old string, texts ...string) {
	t.Helper()
	_, _, err := migrate(t, old)
	for _, text := range texts {
		require.ErrorContains(t, err, text)
	}
}

// fingerprint has the mode, time and bytes of all that is under a path.
func fingerprint(t *testing.T, root string) map[string]string {
	t.Helper()
	files := map[string]string{}
	require.NoError(t, filepath.WalkDir(root, func(path string, entry fs.DirEntry, err error) error {
		require.NoError(t, err)
		info, err := entry.Info()
		require.NoError(t, err)
		var data []byte
		if info.Mode().IsRegular() {
			data, err = os.ReadFile(path)
		}
		files[path] = fmt.Sprintf("%v %v %x", info.Mode(), info.ModTime(), sha256.Sum256(data))
		return err
	}))
	return files
}

func read(t *testing.T, r tamis.Reader) contents {
	t.Helper()
	data := contents{}
	it := r.Iter(tamis.Range{})
	for key, value := range it.All() {
		data[string(key)] = string(value)
	}
	require.NoError(t, it.Close())
	return data
}

func glob(t *testing.T, dir, pattern string) []string {
	t.Helper()
	paths, err := filepath.Glob(filepath.Join(dir, pattern))
	require.NoError(t, err)
	return paths
}

// edit changes the first file that matches.
func edit(t *testing.T, dir, pattern string, change func([]byte) []byte) {
	t.Helper()
	paths := glob(t, dir, pattern)
	require.NotEmpty(t, paths)
	data, err := os.ReadFile(paths[0])
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(paths[0], change(data), 0o600))
}

func flipMiddle(data []byte) []byte {
	data[len(data)/2] ^= 0xff
	return data
}

const (
	writerEngine = "KVMIGRATE_TEST_ENGINE"
	writerPath   = "KVMIGRATE_TEST_PATH"
)

// startWriter adds numbered(500, 500) to a store from another process, which holds it open until kill.
func startWriter(t *testing.T, engine, path string) (kill func()) {
	t.Helper()
	writer := exec.Command(os.Args[0], "-test.run=^TestKilledWriter$")
	writer.Env = append(os.Environ(), writerEngine+"="+engine, writerPath+"="+path)
	_, err := writer.StdinPipe() // its end tells the writer that this process has gone
	require.NoError(t, err)
	out, err := writer.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, writer.Start())
	kill = func() {
		_ = writer.Process.Kill()
		_ = writer.Wait()
	}
	t.Cleanup(kill)
	line, err := bufio.NewReader(out).ReadString('\n')
	require.NoError(t, err)
	require.Equal(t, "written\n", line)
	return kill
}

// actAsWriter does not return in the process that startWriter has started.
func actAsWriter(t *testing.T) {
	write := engines[os.Getenv(writerEngine)]
	if write == nil {
		return
	}
	store := write(t, os.Getenv(writerPath), numbered(500, 500))
	fmt.Println("written")
	_, _ = io.Copy(io.Discard, os.Stdin)
	_ = store.Close()
	os.Exit(1)
}
