package storedir_test

import (
	"fmt"
	"io/fs"
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/manifest"
	"github.com/tamisdb/tamis/internal/storedir"
	"github.com/tamisdb/tamis/internal/testkit"
)

func TestThereIsOneWriter(t *testing.T) {
	_, d := newStore(t)
	lock, err := d.OpenWriter(true, 0)
	require.NoError(t, err)
	_, err = d.OpenWriter(false, 0)
	require.ErrorIs(t, err, errs.ErrLocked)
	require.ErrorContains(t, err, "another process")
	d.SignLock()
	_, err = d.OpenWriter(false, 0)
	require.ErrorContains(t, err, fmt.Sprint("process ", os.Getpid()))
	require.NoError(t, lock.Close())
	_, err = d.OpenWriter(true, 0)
	require.NoError(t, err)
}

func TestARefusedDirectoryIsLeftAlone(t *testing.T) {
	for name, want := range map[string]error{
		".hidden": fs.ErrNotExist, "notes.txt": errs.ErrFormat, "000003.edits": errs.ErrFormat, storedir.ManifestName: errs.ErrFormat,
	} {
		d := dirOn(faultfs.NewDisk())
		_, err := d.Make()
		require.NoError(t, err)
		require.NoError(t, d.WriteFile(name, []byte("someone else's"), false))
		_, err = d.OpenWriter(storedir.Harmless(name), 0)
		require.ErrorIs(t, err, want, name)
		_, err = d.OpenReader()
		require.ErrorIs(t, err, want, name)
		names, err := d.List()
		require.NoError(t, err)
		require.Equal(t, []string{name}, names)
	}
}

func TestMakingAStoreSurvivesAFailureAndAPowerCutAnywhere(t *testing.T) {
	for failAt, calls := 1, 1; failAt <= calls+1; failAt++ {
		disk, random := faultfs.NewDisk(), testkit.Rand(failAt)
		lock, claimErr := dirOn(failingAt(disk, failAt, &calls)).OpenWriter(false, 0)
		images := []*faultfs.Disk{disk}
		for range 20 {
			images = append(images, disk.PowerCut(random))
		}
		if claimErr == nil {
			_ = lock.Close() // it closes even if it is the call that fails
		} else {
			require.ErrorIs(t, claimErr, testkit.ErrInjected)
		}
		for _, image := range images {
			_, err := dirOn(image).OpenWriter(claimErr == nil, 0)
			require.NoError(t, err, "failure at %d", failAt)
			m, err := readWhole(dirOn(image))
			require.NoError(t, err)
			require.Equal(t, &manifest.Manifest{StoreID: m.StoreID, NextID: 1, History: manifest.History{Epochs: manifest.Epochs{{ID: manifest.EmptyEpoch}}}}, m)
		}
	}
}

func TestNames(t *testing.T) {
	others := []string{
		"151.log", "0000151.log", "+00151.log", "000151.LOG", "000151.log.bak", "000151", ".log", "99999999999999999999.log", "000151.run",
	}
	for _, name := range others {
		require.Zero(t, storedir.FileNumber(name), name)
	}
	for _, name := range []string{"000151.sst", "000151.log", "000151.edits"} {
		require.EqualValues(t, 151, storedir.FileNumber(name), name)
	}
	names := append(others, "000149.log", "000150.log", "1000000.log", "999999.log", "000151.sst", "000152.edits")
	require.Equal(t, []uint64{150, 999_999, 1_000_000}, storedir.LiveLogs(&manifest.Manifest{Log: 150}, names))
	require.Empty(t, storedir.LiveLogs(new(manifest.Manifest), names))
}

// Between two calls of an Open, someone else's Load may give up and clear the directory.
func TestARefusalDoesNotRestOnAListingThatHasChanged(t *testing.T) {
	disk := faultfs.NewDisk()
	plain := dirOn(disk)
	_, err := plain.Make()
	require.NoError(t, err)
	leftover := storedir.FileName(1, storedir.TableSuffix)
	require.NoError(t, plain.WriteFile(leftover, nil, false)) // the listing has missed its marker
	d := dirOn(faultfs.Wrap(disk, func(op faultfs.Op) error {
		if op.Kind == faultfs.Open {
			_ = disk.Remove(plain.Join(leftover))
		}
		return nil
	}))
	handle, err := d.OpenWriter(false, 0)
	require.NoError(t, err)
	require.NoError(t, handle.Close())
}
