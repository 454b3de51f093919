package admin_test

import (
	"bytes"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

var everything = []admin.KeyRange{{}}

// repair requires that every key outside the doubtful ranges is as in want, and returns how many inside are not.
func repair(t *testing.T, files vfs.FS, want contents, what string) (report *admin.RepairReport, wrong int) {
	t.Helper()
	counted := faultfs.Count(guarded(t, files), "")
	report, err := admin.Repair(t.Context(), dirAt(counted, source), target)
	require.NoError(t, err, what)
	now, peak := counted.OpenFiles()
	require.Zero(t, now, what)
	require.Less(t, peak, int64(16), what)
	got := read(t, files, target)
	require.Len(t, got, int(report.Keys), what)
	for i := 1; i < len(report.Doubtful); i++ {
		require.Negative(t, bytes.Compare(report.Doubtful[i-1].End, report.Doubtful[i].Start), what)
	}
	both := maps.Clone(want)
	maps.Copy(both, got)
	for key := range both {
		a, had := want[key]
		if b, has := got[key]; a == b && had == has {
			continue
		}
		wrong++
		require.True(t, slices.ContainsFunc(report.Doubtful, func(r admin.KeyRange) bool {
			return entry.Range{Start: r.Start, End: r.End}.Contains([]byte(key))
		}), "%s: key %s is wrong, but not in %s", what, key, report.Doubtful)
	}
	return report, wrong
}

func TestRepairOfASoundStoreIsACopy(t *testing.T) {
	disk, want := crashed(t, 1, 14_000)
	testkit.WriteFile(t, disk, filepath.Join(source, "999999.sst"), []byte("left by a crash"))
	report, _ := repair(t, disk, want, "")
	require.Equal(t, &admin.RepairReport{
		Tables: len(liveFiles(t, disk)) - 2, Logs: 1, Keys: uint64(len(want)), Damage: admin.Damage{}, Doubtful: []admin.KeyRange{},
	}, report)
	require.Greater(t, report.Tables, 16)
	require.Equal(t, 4, manifestOf(t, disk, target).Levels[manifest.NumLevels-1][0].Filter.PrefixLen)
}

func TestRepairAfterAPowerCutAgreesWithOpen(t *testing.T) {
	disk, random := faultfs.NewDisk(), testkit.Rand(1)
	db := open(t, source, small(disk))
	for round := range testkit.Scaled(40) {
		churn(t, db, random, 100)
		image := disk.PowerCut(random)
		report, _ := repair(t, image, read(t, image, source), fmt.Sprint("round ", round))
		require.Empty(t, report.Damage)
	}
}

func TestRepairOwnsUpToAllThatRandomDamageCosts(t *testing.T) {
	start, want := crashed(t, 1, 2000)
	tables := testkit.Files(t, start, source, storedir.TableSuffix)
	for seed := range testkit.Scaled(200) {
		disk, random := start.Kill(), testkit.Rand(seed)
		for _, i := range random.Perm(len(tables))[:1+random.IntN(3)] {
			data := testkit.ReadFile(t, disk, tables[i])
			at := random.IntN(len(data))
			switch random.IntN(8) {
			case 0:
				require.NoError(t, disk.Remove(tables[i]))
				continue
			case 1:
				data = data[:at]
			case 2:
				data = testkit.ReadFile(t, start, tables[(i+1)%len(tables)])
			case 3:
				data = testkit.ReadFile(t, start, tables[(i+1)%len(tables)])[:4500]
			case 4:
				copy(data[at:], testkit.Noise(random, 5000))
			default:
				data[at] ^= 0x10
			}
			testkit.WriteFile(t, disk, tables[i], data)
		}
		report, _ := repair(t, disk, want, fmt.Sprint("seed ", seed))
		require.NotEmpty(t, report.Damage, "seed %d", seed)
		require.NotEqual(t, everything, report.Doubtful, "seed %d", seed)
	}
}

func TestRepairSaysThatATableWasCutShort(t *testing.T) {
	disk, want := crashed(t, 1, 2000)
	path := testkit.Files(t, disk, source, storedir.TableSuffix)[0]
	testkit.WriteFile(t, disk, path, testkit.ReadFile(t, disk, path)[:100])
	report, _ := repair(t, disk, want, "")
	require.Contains(t, report.Damage, path+" at offset 100: the file's length is not what the manifest says")
}

func TestADamagedBlockCostsOnlyItsOwnKeys(t *testing.T) {
	start, want := faultfs.NewDisk(), numbered(400, 100)
	require.NoError(t, tamis.Load(t.Context(), source, &tamis.Options{FS: start}, want.fill))
	table := &manifestOf(t, start, source).Levels[manifest.NumLevels-1][0]
	for at := 0; at < int(table.Bytes); at += 7 * step() {
		inData := at < int(table.DataBytes)
		disk := start.Kill()
		flip(t, disk, tablePath(table), at)
		report, wrong := repair(t, disk, want, fmt.Sprint("flip at ", at))
		require.Len(t, report.Damage, 1)
		require.Contains(t, report.Damage[0], tablePath(table)+" at offset ")
		if !inData {
			require.Empty(t, report.Doubtful, "flip at %d", at)
			continue
		}
		require.InDelta(t, 20, wrong, 19, "flip at %d", at)
		require.Len(t, report.Doubtful, 1)
		doubted := 0
		for key := range want {
			if r := report.Doubtful[0]; key >= string(r.Start) && key < string(r.End) {
				doubted++
			}
		}
		require.LessOrEqual(t, doubted, wrong+1)
		at = min(at+2000, int(table.DataBytes))
	}
}

func TestRepairDoubtsAKeyWhoseNewestVersionsAreLost(t *testing.T) {
	disk := faultfs.NewDisk()
	db := open(t, source, &tamis.Options{FS: disk})
	for i := range 3 { // a block each
		require.NoError(t, db.Put([]byte("k"), testkit.Noise(testkit.Rand(i), 4000)))
		defer db.Snapshot().Close()
	}
	require.NoError(t, db.Flush())
	for block, want := range [][]admin.KeyRange{{{Start: []byte("k"), End: []byte("k\x00")}}, {}, {}} {
		image := disk.Kill()
		flip(t, image, testkit.Files(t, image, source, storedir.TableSuffix)[0], 4000*block+2000)
		report, wrong := repair(t, image, scan(t, db), "")
		require.Equal(t, want, report.Doubtful)
		require.Len(t, want, wrong)
	}
}

// logged returns a disk with 50 keys in tables, and new values for all in a log, one record each.
func logged(t *testing.T) (disk *faultfs.Disk, want contents, log string) {
	disk = faultfs.NewDisk()
	db := open(t, source, &tamis.Options{FS: disk})
	require.NoError(t, numbered(50, 10).fill(db.Put))
	require.NoError(t, db.Flush())
	require.NoError(t, numbered(50, 60).fill(db.Put))
	require.NoError(t, db.DeleteRange(tamis.Range{End: key(1)}))
	return disk.Kill(), scan(t, db), testkit.Files(t, disk, source, storedir.LogSuffix)[0]
}

func TestRepairGoesOnPastDamageInALog(t *testing.T) {
	start, want, log := logged(t)
	for at := 0; at < usedBytes(t, start, log)-100; at += 1 + at/10 {
		disk := start.Kill()
		flip(t, disk, log, at)
		report, wrong := repair(t, disk, want, fmt.Sprint("flip at ", at))
		require.Equal(t, everything, report.Doubtful)
		require.Len(t, report.Damage, 1, "flip at %d", at)
		require.Contains(t, report.Damage[0], log+" at offset ")
		require.LessOrEqual(t, wrong, min(at/40, 1), "flip at %d", at) // a damaged header costs nothing
	}
	require.NoError(t, start.Remove(log))
	report, wrong := repair(t, start, want, "no log")
	require.Equal(t, everything, report.Doubtful)
	require.Equal(t, 50, wrong)
}

func TestRepairWithoutAManifest(t *testing.T) {
	for name, harm := range map[string]func(vfs.FS){
		"missing": func(files vfs.FS) { require.NoError(t, files.Remove(manifestPath)) },
		"flipped": func(files vfs.FS) { flip(t, files, manifestPath, 30) },
		"emptied": func(files vfs.FS) { testkit.WriteFile(t, files, manifestPath, nil) },
	} {
		disk, want, _ := logged(t)
		harm(disk)
		table := testkit.Files(t, disk, source, storedir.TableSuffix)[0]
		flip(t, disk, table, len(testkit.ReadFile(t, disk, table))-1)
		report, wrong := repair(t, disk, want, name)
		require.Zero(t, wrong, name)
		require.Equal(t, everything, report.Doubtful)
		require.Len(t, report.Damage, 2)

		// Only keys under a flushed range delete may come back.
		disk, want = crashed(t, 1, 6000)
		deletes := manifestOf(t, disk, source).Deletes
		harm(disk)
		repair(t, disk, want, name)
		got := read(t, disk, target)
		maps.DeleteFunc(got, func(key string, _ row) bool { _, live := want[key]; return !live && deletes.At([]byte(key)).Seq > 0 })
		require.Equal(t, want, got, name)
	}
}

func TestRepairRefuses(t *testing.T) {
	start, _, _ := logged(t)
	later := func(path string, envelopeAt func([]byte) []byte) func(vfs.FS) {
		return func(files vfs.FS) {
			data := testkit.ReadFile(t, files, path)
			e := envelopeAt(data)
			e[8]++
			le.PutUint32(e[len(e)-4:], codec.Checksum(0, e[:len(e)-4]))
			testkit.WriteFile(t, files, path, data)
		}
	}
	paths := liveFiles(t, start)
	each := func(do func(files vfs.FS, path string)) func(vfs.FS) {
		return func(files vfs.FS) {
			for _, path := range paths {
				do(files, path)
			}
		}
	}
	for name, tc := range map[string]struct {
		harm func(vfs.FS)
		want error
	}{
		"a later manifest": {later(paths[0], func(b []byte) []byte { return b }), tamis.ErrFormat},
		"a later table":    {later(paths[1], func(b []byte) []byte { return b[len(b)-24:] }), tamis.ErrFormat},
		"a later log":      {later(paths[2], func(b []byte) []byte { return b[:40] }), tamis.ErrFormat},
		"no store":         {each(func(files vfs.FS, path string) { require.NoError(t, files.Remove(path)) }), fs.ErrNotExist},
		"nothing to save":  {each(func(files vfs.FS, path string) { testkit.WriteFile(t, files, path, []byte(strings.Repeat("junk", 50))) }), tamis.ErrCorrupt},
	} {
		disk := start.Kill()
		tc.harm(disk)
		_, err := admin.Repair(t.Context(), dirAt(guarded(t, disk), source), target)
		require.ErrorIs(t, err, tc.want, name)
		requireNoTarget(t, disk, name)
	}
	_, err := admin.Repair(t.Context(), dirAt(guarded(t, start), source), filepath.Join(source, "inside"))
	require.ErrorIs(t, err, tamis.ErrInvalid)
	_, err = admin.Repair(t.Context(), dirAt(start, "nowhere"), target)
	require.ErrorIs(t, err, fs.ErrNotExist)
}
