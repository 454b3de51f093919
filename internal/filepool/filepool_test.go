package filepool_test

import (
	"io/fs"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/internal/filepool"
	"github.com/tamisdb/tamis/internal/testkit"
	"github.com/tamisdb/tamis/vfs"
)

// newPool returns a pool of files that each hold their own number as a byte.
func newPool(t *testing.T, count, limit int) (*filepool.Pool, []*filepool.File, *faultfs.Counter) {
	mem := vfs.NewMem()
	counter := faultfs.Count(mem, "")
	pool := filepool.New(counter, limit)
	var files []*filepool.File
	for i := range count {
		testkit.WriteFile(t, mem, strconv.Itoa(i), []byte{byte(i)})
		files = append(files, pool.File(strconv.Itoa(i)))
	}
	return pool, files, counter
}

func read(f *filepool.File) error {
	_, err := f.ReadAt(make([]byte, 1), 0)
	return err
}

func TestManyReadersStayWithinTheLimit(t *testing.T) {
	for _, limit := range []int{1, 5} {
		pool, files, counter := newPool(t, 20, limit)
		var readers sync.WaitGroup
		for seed := range 6 {
			readers.Go(func() {
				r, got := testkit.Rand(seed), make([]byte, 1)
				for range 2000 {
					i := r.IntN(len(files))
					if _, err := files[i].ReadAt(got, 0); !assert.NoError(t, err) || !assert.Equal(t, byte(i), got[0]) {
						return
					}
				}
			})
		}
		readers.Wait()
		pool.Close()
		now, peak := counter.OpenFiles()
		require.Equal(t, []int64{0, int64(limit)}, []int64{now, peak})
		require.ErrorIs(t, read(files[0]), errs.ErrClosed)
	}
}

func TestFilesOpenOnceAndOnlyWhenRead(t *testing.T) {
	_, files, counter := newPool(t, 5, 3)
	for i := range 30 {
		require.NoError(t, read(files[i%3]))
	}
	require.EqualValues(t, 3, counter.Calls(faultfs.Open))
}

func TestRetireClosesOneFileForGood(t *testing.T) {
	_, files, counter := newPool(t, 3, 3)
	require.NoError(t, read(files[0]))
	require.NoError(t, read(files[1]))
	for _, f := range []*filepool.File{files[0], files[0], files[2]} {
		f.Retire()
		require.ErrorIs(t, read(f), filepool.ErrRetired)
	}
	now, _ := counter.OpenFiles()
	require.EqualValues(t, 1, now)
	require.NoError(t, read(files[1]))
}

func TestAFailedOpenIsTriedAgain(t *testing.T) {
	pool, files, counter := newPool(t, 1, 1)
	late := pool.File("late")
	require.NoError(t, read(files[0]))
	require.ErrorIs(t, read(late), fs.ErrNotExist)
	testkit.WriteFile(t, counter, late.Name(), []byte{1})
	require.NoError(t, read(late))
	require.NoError(t, read(files[0]))
}

func TestASlowOpenHoldsUpNoOtherFile(t *testing.T) {
	mem, began, goOn := vfs.NewMem(), make(chan struct{}), make(chan struct{})
	pool := filepool.New(faultfs.Wrap(mem, func(op faultfs.Op) error {
		if op.Kind == faultfs.Open && op.Name == "slow" {
			close(began)
			<-goOn
		}
		return nil
	}), 2)
	for _, name := range []string{"slow", "a", "b"} {
		testkit.WriteFile(t, mem, name, []byte{1})
	}
	var slow sync.WaitGroup
	slow.Go(func() { assert.NoError(t, read(pool.File("slow"))) })
	<-began
	require.NoError(t, read(pool.File("a")))
	require.NoError(t, read(pool.File("b")))
	close(goOn)
	slow.Wait()
	pool.Close()
}

func TestAClosedPoolSaysSoOfARetiredFileToo(t *testing.T) {
	pool, files, _ := newPool(t, 1, 1)
	pool.Close()
	files[0].Retire()
	require.ErrorIs(t, read(files[0]), errs.ErrClosed)
}
