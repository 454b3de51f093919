// Package s3test runs SeaweedFS on loopback, as a real S3 server for tests.
package s3test

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/stretchr/testify/require"
	"gocloud.dev/blob"
	_ "gocloud.dev/blob/s3blob"
)

// Bucket is the one bucket that a server has.
const Bucket = "backups"

// The tests' user is no admin, since SeaweedFS makes a missing bucket when an admin writes to it.
const identities = `{"identities": [
	{"name": "admin", "credentials": [{"accessKey": "admin", "secretKey": "admin-secret"}], "actions": ["Admin"]},
	{"name": "user", "credentials": [{"accessKey": "user", "secretKey": "user-secret"}], "actions": ["Read", "Write", "List"]}
]}`

// A Server lives until its test ends.
type Server struct{ endpoint string }

// Start starts a server, and gives the test's environment its credentials and no others.
// The server holds its first write back for about 15 seconds, so a package's tests share one.
func Start(t *testing.T) *Server {
	if _, err := exec.LookPath("weed"); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "weed must be installed in CI")
		t.Skip("needs weed on the PATH (conda-forge: seaweedfs)")
	}
	dir := t.TempDir()
	isolateClient(t, dir)
	config := filepath.Join(dir, "identities.json")
	require.NoError(t, os.WriteFile(config, []byte(identities), 0o600))
	log, err := os.Create(filepath.Join(dir, "weed.log"))
	require.NoError(t, err)
	defer log.Close()

	cmd := exec.Command("weed", "-logtostderr", "server", "-dir="+dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1",
		"-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64",
		"-volume.max=32", "-volume.minFreeSpace=0", "-filer", "-filer.localSocket=filer.sock",
		"-s3", "-s3.config="+config, "-s3.localSocket=s3.sock", "-s3.iam=false", "-s3.port.iceberg=0")
	ports := freePorts(t, "master.port", "master.port.grpc", "volume.port", "volume.port.grpc",
		"filer.port", "filer.port.grpc", "s3.port", "s3.port.grpc")
	for flag, port := range ports {
		cmd.Args = append(cmd.Args, fmt.Sprintf("-%s=%d", flag, port))
	}
	cmd.Dir = dir
	cmd.Env = []string{"HOME=" + dir, "TMPDIR=" + dir} // so that it finds no settings of the user's
	cmd.Stderr = log
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may be dead already
		_ = cmd.Wait()
		for _, service := range []string{"master", "volume", "filer", "s3"} { // no flag moves these sockets
			_ = os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, ports[service+".port.grpc"]))
		}
	})

	s := &Server{endpoint: fmt.Sprintf("http://127.0.0.1:%d", ports["s3.port"])}
	if err := s.awaitBucket(t.Context()); err != nil {
		output, _ := os.ReadFile(log.Name())
		require.NoError(t, err, "weed did not start:\n%s", output)
	}
	return s
}

// isolateClient keeps the AWS client from every setting, file and metadata service of the machine's.
func isolateClient(t *testing.T, dir string) {
	for _, variable := range os.Environ() {
		name, _, _ := strings.Cut(variable, "=")
		if strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "") // to have it put back
			require.NoError(t, os.Unsetenv(name))
		}
	}
	t.Setenv("AWS_ACCESS_KEY_ID", "user")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "user-secret")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(dir, "absent"))
	t.Setenv("AWS_SHARED_CREDENTIALS_FILE", filepath.Join(dir, "absent"))
}

// freePorts holds each port until it has them all, so that they differ.
func freePorts(t *testing.T, names ...string) map[string]int {
	ports := map[string]int{}
	for _, name := range names {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		require.NoError(t, err)
		defer listener.Close()
		ports[name] = listener.Addr().(*net.TCPAddr).Port
	}
	return ports
}

// awaitBucket makes the bucket, as soon as the server answers.
func (s *Server) awaitBucket(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	admin := s3.New(s3.Options{
		Region:       "us-east-1",
		BaseEndpoint: &s.endpoint,
		UsePathStyle: true,
		Credentials:  credentials.NewStaticCredentialsProvider("admin", "admin-secret", ""),
		Retryer:      aws.NopRetryer{},
	})
	for {
		_, err := admin.CreateBucket(ctx, &s3.CreateBucketInput{Bucket: aws.String(Bucket)})
		if err == nil {
			return nil
		}
		select {
		case <-time.After(50 * time.Millisecond):
		case <-ctx.Done():
			return err
		}
	}
}

// URL returns that of a bucket, or of a path in one.
func (s *Server) URL(place string) string {
	return "s3://" + place + "?region=us-east-1&use_path_style=true&endpoint=" + s.endpoint
}

// Open opens a bucket at a prefix, until the test ends.
func (s *Server) Open(t *testing.T, name, prefix string) *blob.Bucket {
	bucket, err := blob.OpenBucket(t.Context(), s.URL(name)+"&response_checksum_validation=when_required")
	require.NoError(t, err)
	bucket = blob.PrefixedBucket(bucket, prefix)
	t.Cleanup(func() { bucket.Close() })
	return bucket
}
