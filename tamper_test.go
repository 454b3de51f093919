package tamis_test

import (
	"bytes"
	"encoding/binary"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/seal"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// These tests play someone who can write to the disk and has read docs/formats.md, but has no key.

// byTheSeal is in the error of a piece that has passed its checksum.
const byTheSeal = "changed, moved, or taken from another file"

func number(data []byte, at int) int { return int(binary.LittleEndian.Uint32(data[at:]) &^ (1 << 31)) }

func putSum(data []byte, at int, seed uint32, covered []byte) uint32 {
	sum := codec.Checksum(seed, covered)
	binary.LittleEndian.PutUint32(data[at:], sum)
	return sum
}

// A layout finds the sealed pieces of a kind of file, and makes their checksums right.
type layout struct {
	hasHeader bool
	length    func(file []byte, at int) int
	mend      func(file []byte, from, to int)
}

var (
	tableLayout = layout{false, func(file []byte, at int) int { return 9 + number(file, at+4) },
		func(file []byte, from, to int) { putSum(file, from, ^uint32(from), file[from+4:to]) }}
	blobLayout = layout{true, func(file []byte, at int) int { return 13 + number(file, at+4) },
		func(file []byte, from, to int) { putSum(file, from, 0, file[from+4:to]) }}
	logLayout = layout{true, func(file []byte, at int) int { return number(file, at+4) },
		func(file []byte, from, to int) {
			const mix = 0x9e3779b97f4a7c15
			salt := binary.LittleEndian.Uint64(file[seal.EnvelopeBytes+12:])
			putSum(file, from+16, 0, file[from+20:to])
			putSum(file, from, uint32((salt*mix+uint64(from))*mix>>32), file[from+4:from+20])
		}}
	streamLayout = layout{true, func(file []byte, at int) int { return 8 + number(file, at) },
		func(file []byte, _, _ int) {
			for at, sum := headerEnd(file), uint32(0); at < len(file); {
				end := at + 4 + number(file, at)
				sum, at = putSum(file, end, sum, file[at:end]), end+4
			}
		}}
)

// headerEnd finds the end of the envelope that follows the key's.
func headerEnd(file []byte) int {
	end := seal.EnvelopeBytes + 12
	for codec.Checksum(0, file[seal.EnvelopeBytes:end]) != binary.LittleEndian.Uint32(file[end:]) {
		end++
	}
	return end + 4
}

// forgeries returns the file with a piece changed, swapped with the next, and taken from a twin.
func (l layout) forgeries(t *testing.T, file, twin []byte) map[string][]byte {
	first := seal.EnvelopeBytes
	if l.hasHeader {
		first = headerEnd(file)
	}
	second := first + l.length(file, first)
	for !l.hasHeader && l.length(file, second) != second-first { // a table's index knows each block's length
		first, second = second, second+l.length(file, second)
	}
	end := second + l.length(file, second)
	forge := func(pieces ...[]byte) []byte {
		forged := slices.Concat(file[:first], slices.Concat(pieces...), file[end:])
		at := first
		for _, piece := range pieces {
			l.mend(forged, at, at+len(piece))
			at += len(piece)
		}
		return forged
	}
	a, b := file[first:second], file[second:end]
	require.Equal(t, file, forge(a, b), "the checksums are made as the store makes them")
	changed := bytes.Clone(a)
	changed[len(a)-seal.TagBytes-5] ^= 1
	return map[string][]byte{
		"changed":           forge(changed, b),
		"moved":             forge(b, a),
		"from another file": forge(twin[first:first+l.length(twin, first)], b),
	}
}

// A victim is a store as a kill leaves it, with every kind of file, and its backup and archive.
type victim struct {
	disk       *faultfs.Disk
	backup     []byte
	archiveDir string
}

func newVictim(t *testing.T, keys *tamis.Keyring) victim {
	v, disk := victim{archiveDir: t.TempDir()}, faultfs.NewDisk()
	db := openStore(t, tamis.Options{FS: disk, Keyring: keys, Compression: tamis.NoCompression, KeepChangesBytes: muchHistory})
	for i := range 2 {
		putNumbered(t, db, 300*(i+1), orderedKey, 300)
		putNumbered(t, db, 20, scatteredKey, 8000)
		require.NoError(t, db.Flush())
		require.NoError(t, errorOf(archive.Save(t.Context(), db, archive.Dir(v.archiveDir))))
	}
	putPairs(t, db, "a=1", "b=2", "c=3")
	var backup bytes.Buffer
	require.NoError(t, db.Backup(t.Context(), &backup))
	synctest.Wait()
	v.disk, v.backup = disk.Kill(), backup.Bytes()
	require.NoError(t, db.Close())
	return v
}

// lastFile returns the path of the newest file of a kind.
func (v victim) lastFile(t *testing.T, suffix string) string {
	paths := testkit.Files(t, v.disk, storeDir, suffix)
	return paths[len(paths)-1]
}

// readAllWith returns what stops a full reading of the store, once a file has been replaced.
func (v victim) readAllWith(t *testing.T, path string, data []byte, keys *tamis.Keyring) error {
	disk := v.disk.Kill()
	testkit.WriteFile(t, disk, path, data)
	db, err := tamis.Open(storeDir, &tamis.Options{FS: disk, Keyring: keys, ReadOnly: true})
	if err != nil {
		return err
	}
	defer db.Close()
	it := db.Iter(tamis.Range{})
	for it.Next() {
	}
	return it.Close()
}

func TestTamperingIsFoundThoughTheChecksumsAreRight(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, keys := t.Context(), keyring(t, 1)
		v, twin, plain := newVictim(t, keys), newVictim(t, keys), newVictim(t, nil)
		for suffix, l := range map[string]layout{".sst": tableLayout, ".blob": blobLayout, ".log": logLayout, ".edits": logLayout} {
			path := v.lastFile(t, suffix)
			file, other := testkit.ReadFile(t, v.disk, path), testkit.ReadFile(t, twin.disk, twin.lastFile(t, suffix))
			require.NoError(t, v.readAllWith(t, path, file, keys))
			for how, forged := range l.forgeries(t, file, other) {
				require.ErrorIs(t, v.readAllWith(t, path, forged, keys), tamis.ErrCorrupt, "%s, %s", path, how)
				disk := v.disk.Kill()
				testkit.WriteFile(t, disk, path, forged)
				report, err := admin.Inspect(ctx, disk, path, dirWithKey(t, disk, storeDir, 1).Keys)
				require.NoError(t, err)
				require.Contains(t, strings.Join(report.Damage, "\n"), byTheSeal, "%s, %s", path, how)
			}
			require.ErrorIs(t, v.readAllWith(t, path, other, keys), tamis.ErrCorrupt, "%s of another store", path)
			inTheClear := testkit.ReadFile(t, plain.disk, plain.lastFile(t, suffix))
			require.ErrorIs(t, v.readAllWith(t, path, inTheClear, keys), tamis.ErrCorrupt, "a plain %s", path)
		}

		path := v.lastFile(t, storedir.ManifestName)
		file := testkit.ReadFile(t, v.disk, path)
		for at := 13; at < len(file)-4; at++ {
			forged := bytes.Clone(file)
			forged[at] ^= 2
			putSum(forged, len(file)-4, 0, forged[:len(file)-4])
			require.ErrorIs(t, v.readAllWith(t, path, forged, keys), tamis.ErrCorrupt, "byte %d of the manifest", at)
		}

		opts := &tamis.Options{FS: vfs.NewMem(), Keyring: keys}
		for how, forged := range streamLayout.forgeries(t, v.backup, twin.backup) {
			err := tamis.Restore(ctx, bytes.NewReader(forged), "restored", opts)
			require.ErrorIs(t, err, tamis.ErrCorrupt, how)
			require.ErrorContains(t, err, byTheSeal, how)
		}
	})
}

func TestAStrictKeyringReadsNothingPlain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, keys := t.Context(), keyring(t, 1)
		readers := func(v victim) calls {
			opts := &tamis.Options{FS: v.disk.Kill(), Keyring: keys.Strict()}
			db, err := tamis.Open(storeDir, opts)
			if err == nil {
				err = db.Close()
			}
			return calls{
				"Open":            err,
				"Restore":         tamis.Restore(ctx, bytes.NewReader(v.backup), "a", opts),
				"archive.Restore": archive.Restore(ctx, archive.Dir(v.archiveDir), time.Time{}, "b", opts),
			}
		}
		for name, err := range readers(newVictim(t, keys)) {
			require.NoError(t, err, name)
		}
		v := newVictim(t, nil)
		readers(v).requireAll(t, tamis.ErrCorrupt, "the keyring is strict")

		db := openStore(t, tamis.Options{FS: v.disk, Keyring: keys})
		require.NoError(t, db.Close())
		require.ErrorIs(t, readers(v)["Open"], tamis.ErrCorrupt, "its tables are still plain")
		db = openStore(t, tamis.Options{FS: v.disk, Keyring: keys})
		require.NoError(t, errors.Join(db.Compact(ctx, tamis.Range{}), db.Close()))
		require.NoError(t, readers(v)["Open"])

		require.NoError(t, openStore(t, tamis.Options{FS: vfs.NewMem(), Keyring: keys.Strict()}).Close())
		require.ErrorIs(t, errorOf(tamis.Open("c", &tamis.Options{FS: vfs.NewMem(), Keyring: (*tamis.Keyring)(nil).Strict()})), tamis.ErrInvalid)
	})
}

func TestAFollowerRefusesAManifestThatHasBecomePlain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVictim(t, keyring(t, 1))
		reader := openStore(t, tamis.Options{FS: v.disk, Keyring: keyring(t, 1), ReadOnly: true})
		own, err := dirWithKey(t, v.disk, storeDir, 1).ReadManifest()
		require.NoError(t, err)
		forged := manifest.Manifest{StoreID: own.StoreID, NextID: own.NextID + 10, Seq: own.Seq + 10, History: manifest.History{Epochs: own.History.Epochs}}
		testkit.WriteFile(t, v.disk, v.lastFile(t, storedir.ManifestName), forged.Encode(nil))
		calls{
			"Refresh": reader.Refresh(),
			"Changes": errorOf(changesBetween(t.Context(), reader, tamis.Range{}, tamis.Position{}, positionOf(reader))),
		}.requireAll(t, tamis.ErrCorrupt, storedir.NoKey)
		requireNumbered(t, reader, 600, orderedKey, 300)
	})
}

func TestRepairAndPlainStrays(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, plain := newVictim(t, keyring(t, 1)), newVictim(t, nil)
		stray := filepath.Join(storeDir, "000000.sst")
		testkit.WriteFile(t, v.disk, stray, testkit.ReadFile(t, plain.disk, plain.lastFile(t, ".sst")))
		for lost, says := range map[string]string{".blob": storedir.NoKey, storedir.ManifestName: "is not encrypted"} {
			disk := v.disk.Kill()
			require.NoError(t, disk.Remove(v.lastFile(t, lost)))
			report, err := admin.Repair(t.Context(), dirWithKey(t, disk, storeDir, 1), "repaired")
			require.NoError(t, err)
			require.True(t, slices.ContainsFunc(report.Damage, func(line string) bool {
				return strings.HasPrefix(line, stray) && strings.Contains(line, says)
			}), report.Damage)
		}
	})
}

func TestRepairPassesOverHistoryUnderAKeyThatWasGivenUp(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v := newVictim(t, keyring(t, 1))
		db := openStore(t, tamis.Options{FS: v.disk, Keyring: keyring(t, 2, 1), KeepChangesBytes: muchHistory})
		require.NoError(t, errors.Join(db.Compact(t.Context(), tamis.Range{}), db.Close()))
		require.NoError(t, v.disk.Remove(v.lastFile(t, storedir.ManifestName)))
		require.ErrorIs(t, errorOf(admin.Repair(t.Context(), dirWithKey(t, v.disk, storeDir, 3), "repaired")), tamis.ErrKey)
		require.ErrorIs(t, errorOf(v.disk.Stat("repaired")), os.ErrNotExist)

		report, err := admin.Repair(t.Context(), dirWithKey(t, v.disk, storeDir, 2), "repaired")
		require.NoError(t, err)
		require.Contains(t, strings.Join(report.Damage, "\n"), ".log is encrypted with a key that was not given")
		requireNumbered(t, openStoreAt(t, "repaired", tamis.Options{FS: v.disk, Keyring: keyring(t, 2)}), 600, orderedKey, 300)
	})
}

func TestAPlainValueThatLooksLikeAKey(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		v, disk := newVictim(t, keyring(t, 1)), vfs.NewMem()
		db := openStore(t, tamis.Options{FS: disk, Compression: tamis.NoCompression})
		require.NoError(t, db.Put([]byte("a sealed table"), testkit.ReadFile(t, v.disk, v.lastFile(t, ".sst"))))
		require.NoError(t, db.Close())
		report, err := admin.Inspect(t.Context(), disk, testkit.Files(t, disk, storeDir, ".blob")[0], nil)
		require.NoError(t, err)
		require.Empty(t, report.Damage)
	})
}
