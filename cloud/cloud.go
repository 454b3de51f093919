// Package cloud keeps an archive in object storage, such as S3, Google Cloud Storage or Azure Blob Storage.
//
// It imports no driver. A program imports those that it needs, such as gocloud.dev/blob/s3blob.
package cloud

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"strings"

	"gocloud.dev/blob"
	"gocloud.dev/gcerrors"
	"google.golang.org/api/googleapi"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
)

// maxObjectBytes is the limit that archive.Storage promises.
const maxObjectBytes = 5 << 20

// Storage returns the storage whose objects are those at the top of a bucket, or nil for a nil bucket.
// The bucket must exist, and the caller closes it. For an archive further down, pass a
// [blob.PrefixedBucket] whose prefix ends in a slash. No archive sees another that lies below it.
//
// For a local directory, use [archive.Dir]: the fileblob driver does not sync what it writes.
func Storage(bucket *blob.Bucket) archive.Storage {
	if bucket == nil {
		return nil
	}
	return storage{bucket}
}

type storage struct{ bucket *blob.Bucket }

// Put does not use Bucket.Upload, which with some drivers stores what it has read before r failed.
func (s storage) Put(ctx context.Context, name string, r io.Reader) error {
	if err := checkName(name); err != nil {
		return err
	}
	writeCtx, abort := context.WithCancel(ctx)
	defer abort()
	w, err := s.bucket.NewWriter(writeCtx, name, &blob.WriterOptions{
		ContentType:    "application/octet-stream",
		BufferSize:     bufferBytes(r),
		MaxConcurrency: 1,
	})
	if err != nil {
		return bucketError(err)
	}
	if _, err := io.Copy(w, r); err != nil {
		abort() // or Close would store the part
		_ = w.Close()
		return bucketError(err)
	}
	return bucketError(w.Close())
}

// bufferBytes is just enough for a driver to see the end of r, and so to send it in one
// request. By default, some drivers take 8 or 16 MiB for the smallest object.
func bufferBytes(r io.Reader) int {
	if sized, ok := r.(interface{ Len() int }); ok {
		return sized.Len() + 1
	}
	return maxObjectBytes + 1
}

func (s storage) Get(ctx context.Context, name string) (io.ReadCloser, error) {
	if err := checkName(name); err != nil {
		return nil, err
	}
	r, err := s.bucket.NewReader(ctx, name, nil)
	if err != nil {
		return nil, objectError(err)
	}
	return r, nil
}

func (s storage) List(ctx context.Context) ([]string, error) {
	var names []string
	objects := s.bucket.List(&blob.ListOptions{Delimiter: "/"})
	for {
		object, err := objects.Next(ctx)
		if err == io.EOF { //nolint:errorlint // The error for a dropped connection wraps io.EOF.
			return names, nil
		}
		if err != nil {
			return nil, bucketError(err)
		}
		// A console's "create folder" leaves an object that is named as the prefix itself.
		if !object.IsDir && object.Key != "" {
			names = append(names, object.Key)
		}
	}
}

func (s storage) Delete(ctx context.Context, name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	return objectError(s.bucket.Delete(ctx, name))
}

// checkName refuses a name that List would not return.
func checkName(name string) error {
	if name == "" || name == "." || name == ".." || strings.Contains(name, "/") {
		return fmt.Errorf("%w: %q is not the name of an object", tamis.ErrInvalid, name)
	}
	return nil
}

// bucketError explains the error of a call that needs no object to exist. It does not add
// fs.ErrNotExist, by which a caller would take a mistyped bucket for an empty archive.
func bucketError(err error) error {
	if gcerrors.Code(err) == gcerrors.NotFound {
		return fmt.Errorf("the bucket is missing or out of reach: %w", err)
	}
	return err
}

// objectError makes the error for a missing object match fs.ErrNotExist.
func objectError(err error) error {
	if isMissingObject(err) {
		return fmt.Errorf("%w: %w", fs.ErrNotExist, err)
	}
	return bucketError(err)
}

// isMissingObject leaves out the other failures that drivers call NotFound. An archive
// would report those as damage when it reads, and take them for success when it deletes.
func isMissingObject(err error) bool {
	if gcerrors.Code(err) != gcerrors.NotFound {
		return false
	}
	if _, ok := errors.AsType[*net.DNSError](err); ok { // from Azure
		return false
	}
	if google, ok := errors.AsType[*googleapi.Error](err); ok {
		return google.Code == http.StatusNotFound // and not 403
	}
	if s3, ok := errors.AsType[s3Error](err); ok {
		return s3.ErrorCode() == "NoSuchKey" || s3.ErrorCode() == "NotFound"
	}
	return true
}

// s3Error is an answer from S3, without an import of its client.
type s3Error interface {
	error
	ErrorCode() string
}
