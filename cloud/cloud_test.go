package cloud

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"math/rand/v2"
	"net"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"testing/iotest"
	"time"

	"github.com/aws/aws-sdk-go-v2/service/s3/types"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	"gocloud.dev/blob/driver"
	"gocloud.dev/blob/fileblob"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cloud/internal/s3test"
)

func TestS3(t *testing.T) {
	server := s3test.Start(t)
	open := func(t *testing.T, prefix string) *blob.Bucket { return server.Open(t, s3test.Bucket, prefix) }
	t.Run("objects", func(t *testing.T) { testObjects(t, open(t, "objects/")) })
	t.Run("aborted Put", func(t *testing.T) { testAbortedPut(t, Storage(open(t, "aborted/"))) })
	t.Run("long listing", func(t *testing.T) { testLongListing(t, Storage(open(t, "long/"))) })
	t.Run("archive", func(t *testing.T) { testArchive(t, Storage(open(t, "archive/"))) })

	t.Run("neighbours", func(t *testing.T) {
		prefixes := []string{"", "a/", "a/b/", "ab/"}
		for i, prefix := range prefixes {
			require.NoError(t, Storage(open(t, prefix)).Put(t.Context(), fmt.Sprint(i), strings.NewReader("x")))
		}
		for i, prefix := range prefixes {
			require.Equal(t, []string{fmt.Sprint(i)}, list(t, Storage(open(t, prefix))))
		}
	})

	t.Run("missing bucket", func(t *testing.T) {
		s := Storage(server.Open(t, "mistyped", ""))
		_, listErr := s.List(t.Context())
		_, getErr := s.Get(t.Context(), "name")
		for _, err := range []error{listErr, getErr} {
			assert.ErrorContains(t, err, "the bucket is missing")
			assert.NotErrorIs(t, err, fs.ErrNotExist)
		}
		// SeaweedFS answers AccessDenied. TestPutToAMissingBucket has S3's answer.
		require.Error(t, s.Put(t.Context(), "name", strings.NewReader("x")))
	})
}

// This driver writes as it goes, where S3's first reads all.
func TestFiles(t *testing.T) {
	open := func(t *testing.T) *blob.Bucket {
		bucket, err := fileblob.OpenBucket(t.TempDir(), &fileblob.Options{NoTempDir: true})
		require.NoError(t, err)
		t.Cleanup(func() { bucket.Close() })
		return bucket
	}
	t.Run("objects", func(t *testing.T) { testObjects(t, open(t)) })
	t.Run("aborted Put", func(t *testing.T) { testAbortedPut(t, Storage(open(t))) })
}

func list(t *testing.T, s archive.Storage) []string {
	names, err := s.List(t.Context())
	require.NoError(t, err)
	return names
}

func get(t *testing.T, s archive.Storage, name string) []byte {
	r, err := s.Get(t.Context(), name)
	require.NoError(t, err)
	defer r.Close()
	data, err := io.ReadAll(r)
	require.NoError(t, err)
	return data
}

// noise does not compress.
func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	return data
}

func testObjects(t *testing.T, bucket *blob.Bucket) {
	ctx, s := t.Context(), Storage(bucket)
	for _, data := range [][]byte{{}, noise(maxObjectBytes), []byte("<html>")} {
		for _, r := range []io.Reader{bytes.NewReader(data), iotest.HalfReader(bytes.NewReader(data))} {
			require.NoError(t, s.Put(ctx, "name", r))
			require.True(t, bytes.Equal(data, get(t, s, "name")), "%d bytes from a %T", len(data), r)
		}
	}
	attributes, err := bucket.Attributes(ctx, "name")
	require.NoError(t, err)
	require.Equal(t, "application/octet-stream", attributes.ContentType)

	require.NoError(t, s.Delete(ctx, "name"))
	require.Empty(t, list(t, s))
	_, err = s.Get(ctx, "name")
	require.ErrorIs(t, err, fs.ErrNotExist)
	require.ErrorIs(t, s.Delete(ctx, "name"), fs.ErrNotExist)

	for _, name := range []string{"", ".", "..", "a/b"} {
		_, err = s.Get(ctx, name)
		require.ErrorIs(t, err, tamis.ErrInvalid)
		require.ErrorIs(t, s.Put(ctx, name, strings.NewReader("x")), tamis.ErrInvalid)
		require.ErrorIs(t, s.Delete(ctx, name), tamis.ErrInvalid)
	}
}

// cancelAtRead is an empty reader that ends a context.
type cancelAtRead context.CancelFunc

func (cancel cancelAtRead) Read([]byte) (int, error) {
	cancel()
	return 0, io.EOF
}

func testAbortedPut(t *testing.T, s archive.Storage) {
	require.NoError(t, s.Put(t.Context(), "old", strings.NewReader("whole")))
	errRead := errors.New("the read failed")
	for _, name := range []string{"old", "new"} {
		for _, size := range []int{0, 100, 4 << 20} {
			failing := io.MultiReader(bytes.NewReader(noise(size)), iotest.ErrReader(errRead))
			require.ErrorIs(t, s.Put(t.Context(), name, failing), errRead)

			ctx, cancel := context.WithCancel(t.Context())
			cancelling := io.MultiReader(bytes.NewReader(noise(size)), cancelAtRead(cancel))
			require.ErrorIs(t, s.Put(ctx, name, cancelling), context.Canceled)

			require.Equal(t, []string{"old"}, list(t, s))
			require.Equal(t, "whole", string(get(t, s, "old")))
		}
	}
}

func testLongListing(t *testing.T, s archive.Storage) {
	const writers = 8
	want := make([]string, 1050) // a page has 1,000
	var group sync.WaitGroup
	for first := range writers {
		group.Go(func() {
			for i := first; i < len(want); i += writers {
				want[i] = fmt.Sprintf("%04d", i)
				assert.NoError(t, s.Put(t.Context(), want[i], strings.NewReader("")))
			}
		})
	}
	group.Wait()
	require.ElementsMatch(t, want, list(t, s))
}

func testArchive(t *testing.T, s archive.Storage) {
	ctx := t.Context()
	db, err := tamis.Open(t.TempDir(), &tamis.Options{KeepChangesBytes: 64 << 20})
	require.NoError(t, err)
	defer db.Close()
	key := []byte("key")
	requireRestores := func(at time.Time, want []byte) {
		t.Helper()
		dir := t.TempDir()
		require.NoError(t, archive.Restore(ctx, s, at, dir, nil))
		restored, err := tamis.Open(dir, nil)
		require.NoError(t, err)
		defer restored.Close()
		value, err := restored.Get(key)
		require.NoError(t, err)
		require.True(t, bytes.Equal(want, value))
	}
	save := func(value []byte) archive.Point {
		require.NoError(t, db.Put(key, value))
		point, err := archive.Save(ctx, db, s)
		require.NoError(t, err)
		return point
	}

	base := save(noise(5 << 20))
	require.True(t, base.Full)
	require.Len(t, list(t, s), 2, "the base has two parts")
	changes := save([]byte("saved"))
	require.False(t, changes.Full)

	followCtx, stop := context.WithCancel(ctx)
	defer stop()
	followed := make(chan error, 1)
	require.NoError(t, db.Put(key, []byte("followed")))
	go func() { followed <- archive.Follow(followCtx, db, s, &archive.FollowOptions{Interval: time.Hour}) }()
	require.Eventually(t, func() bool {
		points, _ := archive.Points(ctx, s)
		return len(points) == 3
	}, 30*time.Second, 10*time.Millisecond)
	require.NoError(t, db.Put(key, []byte("last")))
	stop()
	require.Equal(t, context.Canceled, <-followed)

	requireRestores(base.Time, noise(5<<20))
	requireRestores(changes.Time, []byte("saved"))
	requireRestores(time.Time{}, []byte("last"))

	// Changes that outweigh the base bring a new one, which makes all before it needless.
	save(noise(6 << 20))
	last := save([]byte("pruned"))
	require.NoError(t, archive.Prune(ctx, s, last.Time))
	requireRestores(last.Time, []byte("pruned"))
	require.ErrorIs(t, archive.Restore(ctx, s, changes.Time, filepath.Join(t.TempDir(), "gone"), nil), fs.ErrNotExist)
}

// failingDriver calls its one error NotFound.
type failingDriver struct {
	driver.Bucket
	err error
}

func (d failingDriver) ErrorCode(error) gcerrors.ErrorCode { return gcerrors.NotFound }
func (d failingDriver) Close() error                       { return nil }

func (d failingDriver) Delete(context.Context, string, *driver.DeleteOptions) error { return d.err }

func (d failingDriver) ListPaged(context.Context, *driver.ListOptions) (*driver.ListPage, error) {
	return nil, d.err
}

func (d failingDriver) NewTypedWriter(context.Context, string, string, *driver.WriterOptions) (driver.Writer, error) {
	return failingWriter{d.err}, nil
}

// failingWriter fails at Close, which is when a driver sends a small object.
type failingWriter struct{ err error }

func (w failingWriter) Write(p []byte) (int, error) { return len(p), nil }
func (w failingWriter) Close() error                { return w.err }

func TestPutToAMissingBucket(t *testing.T) {
	bucket := blob.NewBucket(failingDriver{err: &types.NoSuchBucket{}})
	defer bucket.Close()
	err := Storage(bucket).Put(t.Context(), "name", strings.NewReader("x"))
	require.ErrorContains(t, err, "the bucket is missing")
	require.NotErrorIs(t, err, fs.ErrNotExist)
}

func TestOnlyAMissingObjectDoesNotExist(t *testing.T) {
	for cause, wantMissing := range map[error]bool{
		&googleapi.Error{Code: 404}:         true,
		&googleapi.Error{Code: 403}:         false,
		&net.DNSError{Err: "no such host"}:  false,
		&types.NoSuchKey{}:                  true,
		&types.NoSuchBucket{}:               false,
		&types.ObjectNotInActiveTierError{}: false,
	} {
		bucket := blob.NewBucket(failingDriver{err: cause})
		err := Storage(bucket).Delete(t.Context(), "name")
		assert.ErrorIs(t, err, cause)
		assert.Equal(t, wantMissing, errors.Is(err, fs.ErrNotExist), cause)
		assert.NoError(t, bucket.Close())
	}
}

func TestDroppedConnectionDoesNotEndAListing(t *testing.T) {
	bucket := blob.NewBucket(failingDriver{err: fmt.Errorf("send the request: %w", io.EOF)})
	defer bucket.Close()
	_, err := Storage(bucket).List(t.Context())
	require.Error(t, err)
}

func TestNilBucket(t *testing.T) {
	_, err := archive.Points(t.Context(), Storage(nil))
	require.ErrorIs(t, err, tamis.ErrInvalid)
}
