//go:build unix

package main

import (
	"bytes"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
	"github.com/tamisdb/tamis/cloud"
	"github.com/tamisdb/tamis/cloud/internal/s3test"
)

// With this variable set, the test binary is kvcloud.
const asCommand = "KVCLOUD_TEST_AS_COMMAND"

func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		main()
		return
	}
	os.Exit(m.Run())
}

type process struct {
	*exec.Cmd
	stdout, stderr bytes.Buffer
}

func start(t *testing.T, args ...string) *process {
	p := &process{Cmd: exec.CommandContext(t.Context(), os.Args[0], args...)}
	p.Env = append(os.Environ(), asCommand+"=1")
	p.Stdout = &p.stdout
	p.Stderr = &p.stderr
	require.NoError(t, p.Start())
	return p
}

func (p *process) requireStatus(t *testing.T, want int) {
	t.Helper()
	_ = p.Wait() // the status says it all
	require.Equal(t, want, p.ProcessState.ExitCode(), "%v: %s", p.Args[1:], &p.stderr)
}

// succeed returns the command's output.
func succeed(t *testing.T, args ...string) string {
	t.Helper()
	p := start(t, args...)
	p.requireStatus(t, 0)
	require.Empty(t, p.stderr.String())
	return p.stdout.String()
}

// fail returns the command's message.
func fail(t *testing.T, status int, args ...string) string {
	t.Helper()
	p := start(t, args...)
	p.requireStatus(t, status)
	return p.stderr.String()
}

var key = []byte("key")

func openWriter(t *testing.T) (db *tamis.DB, dir string) {
	dir = t.TempDir()
	db, err := tamis.Open(dir, &tamis.Options{KeepChangesBytes: 64 << 20})
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	require.NoError(t, db.Put([]byte("weight"), bytes.Repeat([]byte("so that changes do not outweigh the base"), 1000)))
	return db, dir
}

func restoredValue(t *testing.T, location string, flags ...string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "new")
	succeed(t, append([]string{"restore", location, dir}, flags...)...)
	db, err := tamis.Open(dir, nil)
	require.NoError(t, err)
	defer db.Close()
	value, err := db.Get(key)
	require.NoError(t, err)
	return string(value)
}

func awaitPoints(t *testing.T, s archive.Storage, want int) {
	t.Helper()
	require.Eventually(t, func() bool {
		points, _ := archive.Points(t.Context(), s)
		return len(points) == want
	}, 30*time.Second, 10*time.Millisecond)
}

func TestS3(t *testing.T) {
	server := s3test.Start(t)
	testCommands(t, server.URL(s3test.Bucket+"/some/path"), cloud.Storage(server.Open(t, s3test.Bucket, "some/path/")))
	require.Empty(t, succeed(t, "list", server.URL(s3test.Bucket+"/some")))
	require.Contains(t, fail(t, statusFailed, "list", server.URL("mistyped")), "the bucket is missing")
}

func TestFile(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "archive")
	testCommands(t, "file://"+dir, archive.Dir(dir))
}

// testCommands is given one storage twice: as a URL, and opened.
func testCommands(t *testing.T, location string, s archive.Storage) {
	db, dir := openWriter(t)
	require.NoError(t, db.Put(key, []byte("saved")))
	saved := succeed(t, "save", dir, location)
	require.Regexp(t, `^\S+Z\tbase\t\d+\n$`, saved)
	require.Equal(t, saved, succeed(t, "list", location))
	savedAt := strings.Fields(saved)[0]

	for i, signal := range []os.Signal{syscall.SIGINT, syscall.SIGTERM} {
		require.NoError(t, db.Put(key, []byte("followed")))
		follower := start(t, "--interval", "1h", "follow", dir, "--keep=168h", location)
		awaitPoints(t, s, 2+2*i)
		require.NoError(t, db.Put(key, []byte(signal.String())))
		require.NoError(t, follower.Process.Signal(signal))
		follower.requireStatus(t, 0)
		require.Equal(t, signal.String(), restoredValue(t, location))
	}
	require.Equal(t, "saved", restoredValue(t, location, "--at", savedAt))

	// A restored store goes on with a base, which makes all before it needless.
	heir := t.TempDir()
	succeed(t, "restore", location, heir)
	latest := succeed(t, "save", heir, location)
	succeed(t, "prune", location, "--before", strings.Fields(latest)[0])
	require.Equal(t, latest, succeed(t, "list", location))
	fail(t, statusFailed, "restore", location, t.TempDir(), "--at", savedAt)

	names, err := s.List(t.Context())
	require.NoError(t, err)
	for _, name := range names {
		require.NoError(t, s.Put(t.Context(), name, strings.NewReader("damage")))
	}
	require.Contains(t, fail(t, statusDamaged, "restore", location, t.TempDir()), "_base_")
}

func TestFollowFailsWithoutItsLastPoint(t *testing.T) {
	db, dir := openWriter(t)
	to := filepath.Join(t.TempDir(), "archive")
	follower := start(t, "follow", dir, "file://"+to, "--interval=1h")
	awaitPoints(t, archive.Dir(to), 1)
	require.NoError(t, os.Rename(to, to+".moved"))
	require.NoError(t, db.Put(key, []byte("unsaved")))
	require.NoError(t, follower.Process.Signal(syscall.SIGTERM))
	follower.requireStatus(t, statusFailed)
}

func TestMistakes(t *testing.T) {
	empty := t.TempDir()
	location := "file://" + empty
	for want, args := range map[string][]string{
		"unknown command":             {"sav"},
		"usage: kvcloud save DIR URL": {"save", empty},
		"does not start with s3://":   {"list", empty},
		"file:///absolute/path":       {"list", "file://relative/path"},
		"needs --before":              {"prune", location},
		"give a time such as":         {"restore", location, empty, "--at", "yesterday"},
		"--interval is 0s":            {"follow", empty, location, "--interval=0"},
		"--keep is -1h":               {"follow", empty, location, "--keep=-1h"},
		"has no points":               {"restore", location, filepath.Join(empty, "new")},
		"absent":                      {"save", filepath.Join(empty, "absent"), location},
	} {
		assert.Contains(t, fail(t, statusFailed, args...), want)
	}
}

// This only rewrites text, and opens no bucket.
func TestBucketURL(t *testing.T) {
	for _, tc := range []struct{ location, want, wantErr string }{
		{location: "gs://b", want: "gs://b"},
		{location: "gs://b/", want: "gs://b"},
		{location: "s3://b/x/y?region=r", want: "s3://b?prefix=x%2Fy%2F&region=r&response_checksum_validation=when_required"},
		{location: "gs://b/x/", want: "gs://b?prefix=x%2F"},
		{location: "azblob://b/x%20y", want: "azblob://b?prefix=x+y%2F"},
		{location: "s3:///x", wantErr: "no bucket"},
		{location: "s3://b/x#y", wantErr: "%23"},
		{location: "s3://b?prefix=x", wantErr: "as the path"},
		{location: "s3://b?key=x", wantErr: "as the path"},
		{location: "s3://b?region=r;endpoint=e", wantErr: "parameters"},
		{location: "s3://name:secret@b", wantErr: "credentials"},
	} {
		u, err := url.Parse(tc.location)
		require.NoError(t, err)
		got, err := bucketURL(u)
		if tc.wantErr != "" {
			assert.ErrorContains(t, err, tc.wantErr, tc.location)
			continue
		}
		assert.NoError(t, err, tc.location)
		assert.Equal(t, tc.want, got)
	}
}
