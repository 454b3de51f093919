package main

import (
	"bufio"
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
)

var positionField = regexp.MustCompile(`,"position":"[^"]*"`)

func positionIn(t *testing.T, line string) string {
	var fields struct{ Position string }
	require.NoError(t, json.Unmarshal([]byte(line), &fields))
	return fields.Position
}

func TestWatchBesideALiveWriter(t *testing.T) {
	t.Parallel()
	db, dir := openTestStore(t, &tamis.Options{KeepChangesBytes: 1 << 20})
	orders := db.Bucket("orders")
	var b tamis.Batch
	b.Put([]byte("a"), []byte("<1>"), tamis.ExpiresAt(time.Date(2200, 1, 2, 3, 4, 5, 0, time.UTC)))
	b.Put([]byte("b"), []byte{0xff})
	b.Delete([]byte("c"))
	require.NoError(t, db.Apply(&b))
	p := newProcess(t, "watch", dir, "--after", "0", "--limit", "4")
	out, _ := p.stalled(t)
	require.NoError(t, db.DeleteRange(tamis.Range{Start: []byte("d")}))
	var lines []string
	for scanner := bufio.NewScanner(out); scanner.Scan(); {
		lines = append(lines, scanner.Text())
	}
	require.Equal(t, exit.Done, p.status(), &p.stderr)
	require.Equal(t, `{"op":"put","key":"a","value":"<1>","expires":"2200-01-02T03:04:05Z"}
{"op":"put","key":"b","value_base64":"/w=="}
{"op":"delete","key":"c"}
{"op":"delete_range","start":"d","end":""}`, positionField.ReplaceAllString(strings.Join(lines, "\n"), ""))

	// A position inside a batch repeats it, and one at its end does not.
	again := output(t, "watch", dir, "--after", positionIn(t, lines[1]), "--limit", "1")
	require.Contains(t, again, `"key":"a"`)
	require.Contains(t, again, `"key":"c"`, "or going on from there would never get past it")
	require.Contains(t, output(t, "watch", dir, "--after", positionIn(t, lines[2]), "--limit", "1"), "delete_range")

	require.NoError(t, orders.Put([]byte("1"), []byte("rye")))
	require.NoError(t, orders.Drop())
	inBucket := output(t, "watch", dir, "--after", positionIn(t, lines[3]), "--bucket", "orders", "--limit", "2")
	require.Equal(t, `{"op":"put","key":"1","value":"rye"}
{"op":"delete_range","start":"","end":""}
`, positionField.ReplaceAllString(inBucket, ""))
}

func TestWatchSaysWhyItCannotGoOn(t *testing.T) {
	t.Parallel()
	_, dir := openTestStore(t, nil)
	for after, says := range map[string]string{"0": "KeepChangesBytes", "17": "is not a position"} {
		p := newProcess(t, "watch", dir, "--after", after)
		require.NoError(t, p.Start())
		require.Equal(t, exit.Failed, p.status())
		require.Contains(t, p.stderr.String(), says)
	}
}

func TestArchiveFollowSavesALastPointAtCtrlC(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("a process cannot be sent Ctrl-C")
	}
	t.Parallel()
	db, dir := openTestStore(t, &tamis.Options{KeepChangesBytes: 1 << 20})
	backups, restored := filepath.Join(t.TempDir(), "backups"), filepath.Join(t.TempDir(), "restored")
	p := newProcess(t, "archive", "follow", dir, backups, "--interval", "1h")
	require.NoError(t, p.Start())
	require.Eventually(t, func() bool {
		points, err := archive.Points(t.Context(), archive.Dir(backups))
		return err == nil && len(points) > 0
	}, time.Minute, time.Millisecond)
	require.NoError(t, db.Put([]byte("last"), []byte("words")))
	require.NoError(t, p.Process.Signal(os.Interrupt))
	if p.status() != exit.Done { // only a machine that stands still for seconds
		require.Contains(t, p.stderr.String(), "no time")
		return
	}
	output(t, "archive", "restore", backups, restored)
	require.Equal(t, "last\twords\n", output(t, "scan", restored))
}

func TestAKilledReaderHoldsNoFiles(t *testing.T) {
	t.Parallel()
	db, dir := openTestStore(t, &tamis.Options{KeepChangesBytes: 1 << 20})
	require.NoError(t, db.Put([]byte("k"), nil))
	require.NoError(t, db.Flush())
	p := newProcess(t, "watch", dir, "--after", "0")
	p.stalled(t)
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	require.Positive(t, db.Stats().Readers.ObsoleteBytes)
	require.NoError(t, p.Process.Kill())
	p.status()
	require.Eventually(t, func() bool { return db.Stats().Readers.ObsoleteBytes == 0 }, time.Minute, time.Millisecond)
}
