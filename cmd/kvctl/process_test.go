package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/inside"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// process is kvctl, run as a program of its own.
type process struct {
	*exec.Cmd
	stderr bytes.Buffer
}

func newProcess(t *testing.T, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), "kvctl", args...)}
	p.Stderr = &p.stderr
	return p
}

// status waits for the process to end.
func (p *process) status() int {
	_ = p.Wait() // the status tells
	return p.ProcessState.ExitCode()
}

// stalled starts the process, and returns once it has printed something. It then waits for its output to be read.
func (p *process) stalled(t *testing.T) (*bufio.Reader, io.Closer) {
	pipe, err := p.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, p.Start())
	out := bufio.NewReader(pipe)
	_, err = out.Peek(1)
	require.NoError(t, err)
	return out, pipe
}

// output runs kvctl, which must succeed.
func output(t *testing.T, args ...string) string {
	p := newProcess(t, args...)
	out, err := p.Output()
	require.NoError(t, err, "%q: %s", args, &p.stderr)
	return string(out)
}

func openTestStore(t *testing.T, opts *tamis.Options) (*tamis.DB, string) {
	dir := filepath.Join(t.TempDir(), "store")
	db, err := tamis.Open(dir, opts)
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, db.Close()) })
	return db, dir
}

// filesIn returns each file's time and bytes.
func filesIn(t *testing.T, dir string) map[string]string {
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	files := map[string]string{}
	for _, entry := range entries {
		info, err := entry.Info()
		require.NoError(t, err)
		data, err := os.ReadFile(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		files[entry.Name()] = info.ModTime().String() + string(data)
	}
	return files
}

// A generation gives each of generationKeys keys one value. Together they are more than a pipe holds.
const generationKeys = 300

func generationValue(n int64) string { return fmt.Sprintf("%01000d", n) }

func writeGeneration(db *tamis.DB, n int64) error {
	var b tamis.Batch
	if n%5 == 0 {
		b.DeleteRange(tamis.Range{})
	}
	for i := range generationKeys {
		b.Put(fmt.Appendf(nil, "k%03d", i), []byte(generationValue(n)))
	}
	return db.Apply(&b, tamis.Written)
}

// generationOf returns the one generation that a scan must have printed whole.
func generationOf(t *testing.T, scan string) int64 {
	first, _, _ := strings.Cut(strings.TrimPrefix(scan, "k000\t"), "\n")
	n, err := strconv.ParseInt(first, 10, 64)
	require.NoError(t, err)
	require.Equal(t, generationKeys, strings.Count(scan, "\n"))
	require.Equal(t, generationKeys, strings.Count(scan, "\t"+generationValue(n)+"\n"))
	return n
}

func TestReadsBesideAWriterThatCompacts(t *testing.T) {
	t.Parallel()
	db, dir := openTestStore(t, &tamis.Options{MemtableBytes: 1 << 20})
	require.NoError(t, writeGeneration(db, 0))
	var acknowledged atomic.Int64
	// The writer does a round of work while each read runs.
	rounds := make(chan struct{})
	var writer sync.WaitGroup
	writer.Go(func() {
		for range rounds {
			for range 2 {
				n := acknowledged.Load() + 1
				assert.NoError(t, writeGeneration(db, n))
				if acknowledged.Store(n); n%5 == 2 {
					assert.NoError(t, db.Compact(t.Context(), tamis.Range{}))
				}
			}
		}
	})
	defer writer.Wait()
	defer close(rounds)
	reads := 100
	if testing.Short() {
		reads = 12
	}
	for i := range reads {
		rounds <- struct{}{}
		least := acknowledged.Load()
		var got int64
		if i%2 == 0 {
			got = generationOf(t, output(t, "scan", dir))
		} else {
			var err error
			got, err = strconv.ParseInt(output(t, "get", dir, fmt.Sprintf("k%03d", i)), 10, 64)
			require.NoError(t, err)
		}
		require.GreaterOrEqual(t, got, least)
		require.LessOrEqual(t, got, acknowledged.Load()+1)
	}
	require.Greater(t, db.Stats().Writes.Compactions.Count, uint64(reads/4))
}

func TestAStalledReaderKeepsItsViewAndBlocksNobody(t *testing.T) {
	t.Parallel()
	db, dir := openTestStore(t, &tamis.Options{MemtableBytes: 64 << 10, Compression: tamis.NoCompression})
	require.NoError(t, writeGeneration(db, 1))
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	scan := newProcess(t, "scan", dir)
	out, _ := scan.stalled(t)

	require.NoError(t, writeGeneration(db, 2))
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	require.NoError(t, db.Close())
	require.EqualValues(t, 2, generationOf(t, output(t, "scan", dir)), "a second reader")

	text, err := io.ReadAll(out)
	require.NoError(t, err)
	require.Equal(t, exit.Done, scan.status(), &scan.stderr)
	require.EqualValues(t, 1, generationOf(t, string(text)))
}

func TestALockedStoreSaysWhoHoldsItAndWhatWorks(t *testing.T) {
	t.Parallel()
	db, dir := openTestStore(t, nil)
	require.NoError(t, db.Put([]byte("a"), []byte("1")))
	require.NoError(t, db.Flush())
	require.NoError(t, db.Put([]byte("b"), []byte("2")))
	for _, args := range [][]string{{"put", dir, "a", "b"}, {"delete", dir, "a"}, {"compact", dir}, {"import", dir, "-", "--format=lines"}} {
		p := newProcess(t, args...)
		require.NoError(t, p.Start())
		require.Equal(t, exit.Failed, p.status())
		require.Regexp(t, fmt.Sprintf(`process %d\b.*\nCommands that only read still work: get, `, os.Getpid()), p.stderr.String())
	}

	logs, err := filepath.Glob(filepath.Join(dir, "*.log"))
	require.NoError(t, err)
	require.Contains(t, output(t, "inspect", logs[len(logs)-1]), "1, with 1 put,")
	readEveryWay := func() {
		elsewhere := t.TempDir()
		for _, args := range [][]string{
			{"get", dir, "b"}, {"scan", dir}, {"export", dir}, {"stats", dir}, {"explain", dir, "b"}, {"check", dir},
			{"checkpoint", dir, filepath.Join(elsewhere, "point")}, {"backup", dir, "-"}, {"repair", dir, filepath.Join(elsewhere, "saved")},
		} {
			output(t, args...)
		}
		require.Equal(t, "a\t1\nb\t2\n", output(t, "scan", filepath.Join(elsewhere, "point")))
	}
	readEveryWay()
	require.NoError(t, db.Close())
	before := filesIn(t, dir)
	readEveryWay()
	require.Equal(t, before, filesIn(t, dir))
}

func TestStatsShowsALiveWritersCounters(t *testing.T) {
	t.Parallel()
	longAgo := time.Now().Add(-time.Hour)
	synctest.Test(t, func(t *testing.T) {
		db, dir := openTestStore(t, nil)
		require.NoError(t, writeGeneration(db, 1))
		require.NoError(t, db.Flush())
		for i := range 250 {
			_, err := db.Get(fmt.Appendf(nil, "k%03d absent", i))
			require.ErrorIs(t, err, tamis.ErrNotFound)
		}
		time.Sleep(11 * time.Second) // on the bubble's clock
		synctest.Wait()

		var report inside.StatsReport
		require.NoError(t, json.Unmarshal([]byte(output(t, "stats", dir, "--json")), &report))
		require.Equal(t, "writer", report.Counters)
		require.EqualValues(t, 250, report.Gets)
		require.Equal(t, db.Stats().Filter, report.Filter)
		require.Regexp(t, `Lookups +250, `, output(t, "stats", dir))
		require.Positive(t, report.Writes.ManifestBytes)
		require.Equal(t, db.Stats().Writes.ManifestBytes, report.Writes.ManifestBytes)
		require.Regexp(t, `Manifest +`+render.Bytes(report.Writes.ManifestBytes)+` written`, output(t, "stats", dir))
		require.NotContains(t, output(t, "stats", dir), "Damaged")

		require.NoError(t, os.Chtimes(filepath.Join(dir, storedir.StatsName), longAgo, longAgo))
		require.Regexp(t, `Lookups +250, `, output(t, "stats", dir), "an idle writer renews nothing")

		left := testkit.ReadFile(t, vfs.OS(), filepath.Join(dir, storedir.StatsName))
		require.NoError(t, db.Close())
		testkit.WriteFile(t, vfs.OS(), filepath.Join(dir, storedir.StatsName), left) // as a killed writer leaves it
		require.Contains(t, output(t, "stats", dir), "none from a live writer")
	})
}

func TestStatsKnowsOfAWriterThatHasDoneNothing(t *testing.T) {
	t.Parallel()
	db, dir := openTestStore(t, nil)
	require.Contains(t, output(t, "stats", dir), "a writer has the store open")
	require.Contains(t, output(t, "stats", dir, "--json"), `"writer_open": true`)
	require.NoError(t, db.Close())
	require.Contains(t, output(t, "stats", dir, "--json"), `"writer_open": false`)
}

func TestStatsNamesTheTablesThatAWriterFoundDamaged(t *testing.T) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		db, dir := openTestStore(t, nil)
		require.NoError(t, writeGeneration(db, 1))
		require.NoError(t, db.Flush())
		table := testkit.Files(t, vfs.OS(), dir, storedir.TableSuffix)[0]
		data := testkit.ReadFile(t, vfs.OS(), table)
		data[10] ^= 1
		require.NoError(t, os.WriteFile(table, data, 0o600))
		require.NoError(t, writeGeneration(db, 2))
		require.ErrorIs(t, db.Compact(t.Context(), tamis.Range{}), tamis.ErrCorrupt)
		time.Sleep(11 * time.Second) // on the bubble's clock
		synctest.Wait()

		var report inside.StatsReport
		require.NoError(t, json.Unmarshal([]byte(output(t, "stats", dir, "--json")), &report))
		require.Equal(t, []string{filepath.Base(table)}, report.DamagedTables)
		require.Regexp(t, `Damaged +`+filepath.Base(table)+`; run kvctl check`, output(t, "stats", dir))
	})
}

func TestAClosedPipeEndsACommandQuietly(t *testing.T) {
	t.Parallel()
	db, dir := openTestStore(t, nil)
	noise := make([]byte, 1<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // it never fails
	require.NoError(t, db.Put([]byte("k"), noise))
	for status, commands := range map[int][][]string{
		exit.Done:   {{"scan", dir}, {"get", dir, "k"}, {"export", dir}},
		exit.Failed: {{"backup", dir, "-"}},
	} {
		for _, args := range commands {
			p := newProcess(t, args...)
			_, pipe := p.stalled(t)
			require.NoError(t, pipe.Close())
			require.Equal(t, status, p.status(), args)
			require.Empty(t, p.stderr.String())
		}
	}
}

func TestAFullDiskIsAnError(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("it needs /dev/full")
	}
	full, err := os.OpenFile("/dev/full", os.O_WRONLY, 0)
	require.NoError(t, err)
	defer full.Close()
	db, dir := openTestStore(t, nil)
	require.NoError(t, db.Put([]byte("k"), []byte("v")))
	for _, args := range [][]string{{"get", dir, "k"}, {"scan", dir}, {"export", dir}, {"backup", dir, "-"}, {"stats", dir}} {
		p := newProcess(t, args...)
		p.Stdout = full
		require.NoError(t, p.Start())
		require.Equal(t, exit.Failed, p.status(), args)
		require.Contains(t, p.stderr.String(), "no space left")
	}
}

func TestAnInterruptedImportSaysExactlyWhatIsStored(t *testing.T) {
	t.Parallel()
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent Ctrl-C")
	}
	file := numberedRows(100_000) // more than all buffers on the way hold
	for _, exists := range []bool{false, true} {
		dir := filepath.Join(t.TempDir(), "store")
		if exists {
			output(t, "put", dir, "k000000", "old")
		}
		p := newProcess(t, "import", dir, "-", "--format", "csv")
		in, err := p.StdinPipe()
		require.NoError(t, err)
		require.NoError(t, p.Start())
		_, err = io.WriteString(in, file+"unfinished,ro")
		require.NoError(t, err)
		require.NoError(t, p.Process.Signal(os.Interrupt)) // with the pipe still open
		require.Equal(t, exit.Failed, p.status())

		stored := output(t, "export", dir, "--format", "csv")
		lines := strings.Count(stored, "\n")
		require.True(t, strings.HasPrefix(file, stored))
		require.Contains(t, p.stderr.String(), fmt.Sprintf("kvctl: interrupted\nStored %s rows, up to line %d, and nothing after that.", render.Count(lines-1), lines))
	}
}

func TestAnImportThatRunsOutOfRoomSaysWhatIsStored(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	file := numberedRows(50_000)
	require.NoError(t, os.WriteFile(filepath.Join(dir, "rows.csv"), []byte(file), 0o644))
	const limited = "ulimit -f 100; kvctl import store rows.csv"

	out, status := inShell(t, dir, limited)
	require.Equal(t, exit.Failed, status, out)
	require.Contains(t, out, "file too large\nNothing was stored.")
	require.NoDirExists(t, filepath.Join(dir, "store"))

	output(t, "put", filepath.Join(dir, "store"), "k000000", "value 0")
	out, status = inShell(t, dir, limited)
	require.Equal(t, exit.Failed, status, out)
	require.Regexp(t, "file too large.*\n(No row is sure to be|Nothing was) stored", out)
	require.True(t, strings.HasPrefix(file, output(t, "export", filepath.Join(dir, "store"), "--format", "csv")))
}

func TestParallelWritersAllGetTheirTurn(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(t.TempDir(), "store") // they race to make it, too
	var writers []*process
	for i := range 20 {
		key := fmt.Sprintf("key%02d", i)
		p := newProcess(t, "put", dir, key, "value", "--wait", "5m")
		if i%4 == 0 {
			p = newProcess(t, "import", dir, "-", "--format", "lines", "--wait", "5m")
			p.Stdin = strings.NewReader(key)
		}
		require.NoError(t, p.Start())
		writers = append(writers, p)
	}
	for _, p := range writers {
		assert.Zero(t, p.status(), "%q: %s", p.Args, &p.stderr)
	}
	require.Equal(t, len(writers), strings.Count(output(t, "scan", dir), "\n"))
}
