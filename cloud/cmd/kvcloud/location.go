package main

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"path/filepath"
	"strings"

	"gocloud.dev/blob"
	_ "gocloud.dev/blob/azureblob"
	_ "gocloud.dev/blob/gcsblob"
	_ "gocloud.dev/blob/s3blob"

	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cloud"
)

const checksumParameter = "response_checksum_validation"

// withArchive calls use with the storage at a URL, and closes that afterwards.
func withArchive(ctx context.Context, location string, use func(archive.Storage) error) error {
	u, err := url.Parse(location)
	if err != nil {
		return err
	}
	if u.Scheme == "file" {
		dir, err := localDir(u)
		if err != nil {
			return err
		}
		return use(archive.Dir(dir)) // gocloud's driver for files does not sync them
	}
	address, err := bucketURL(u)
	if err != nil {
		return err
	}
	// A driver may keep the context to renew its credentials, which the last point needs after a signal.
	bucket, err := blob.OpenBucket(context.WithoutCancel(ctx), address)
	if err != nil {
		return err
	}
	defer bucket.Close()
	return use(cloud.Storage(bucket))
}

func localDir(u *url.URL) (string, error) {
	if u.Host != "" || u.Path == "" || u.RawQuery != "" || u.Fragment != "" {
		return "", fmt.Errorf("%q is not of the form file:///absolute/path", u.Redacted())
	}
	dir := filepath.FromSlash(u.Path)
	if filepath.VolumeName(dir[1:]) != "" { // file:///C:/path, on Windows
		return dir[1:], nil
	}
	return dir, nil
}

// bucketURL moves a URL's path, which gocloud ignores, into its prefix parameter.
func bucketURL(u *url.URL) (string, error) {
	switch {
	case !blob.DefaultURLMux().ValidBucketScheme(u.Scheme):
		return "", fmt.Errorf("%q does not start with s3://, gs://, azblob:// or file://", u.Redacted())
	case u.Host == "":
		return "", fmt.Errorf("%q names no bucket", u.Redacted())
	case u.User != nil:
		return "", errors.New("credentials come from the environment, and not from the URL")
	case u.Fragment != "":
		return "", fmt.Errorf("%q has a #; write it as %%23", u)
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return "", fmt.Errorf("the parameters of %q: %w", u, err)
	}
	// With key, gocloud would store every object under that one name.
	if query.Has("key") || query.Has("prefix") {
		return "", fmt.Errorf("%q has a key or prefix parameter; give the archive's place as the path", u)
	}
	if path := strings.Trim(u.Path, "/"); path != "" {
		query.Set("prefix", path+"/")
	}
	// Otherwise the client logs a line for each object that comes without S3's checksum. An archive has its own.
	if u.Scheme == "s3" && !query.Has(checksumParameter) {
		query.Set(checksumParameter, "when_required")
	}
	bucket := url.URL{Scheme: u.Scheme, Host: u.Host, RawQuery: query.Encode()}
	return bucket.String(), nil
}
