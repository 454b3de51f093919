package guard

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"
	"github.com/redis/go-redis/v9/logging"
	"github.com/stretchr/testify/require"
)

const (
	testLease = 200 * time.Millisecond
	stateKey  = "tamis:guard:{test}:state"
	bitsKey   = "tamis:guard:{test}:bits"
)

var modeNames = map[Mode]string{Local: "local", Central: "central", Broadcast: "broadcast", Recent: "recent"}

func TestMain(m *testing.M) {
	logging.Disable() // the client would report each connection that a test cuts
	os.Exit(m.Run())
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	require.Eventually(t, holds, 30*time.Second, 2*time.Millisecond, what)
}

// A server is a redis-server of the test's own, on loopback.
type server struct {
	*redis.Client
	t         testing.TB
	port, dir string
	args      []string // before the usual ones
	cmd       *exec.Cmd
}

func freePort(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	require.NoError(t, listener.Close())
	return fmt.Sprint(listener.Addr().(*net.TCPAddr).Port)
}

func startRedis(t testing.TB, args ...string) *server {
	if _, err := exec.LookPath("redis-server"); err != nil {
		require.NotEqual(t, "true", os.Getenv("CI"), "redis-server must be installed in CI")
		t.Skip("needs redis-server on the PATH (Debian: apt-get install redis-server)")
	}
	s := &server{t: t, port: freePort(t), dir: t.TempDir(), args: args}
	s.Client = redis.NewClient(&redis.Options{Addr: "127.0.0.1:" + s.port})
	t.Cleanup(func() {
		s.kill()
		s.Close()
	})
	s.start()
	return s
}

// start loads the last snapshot, if there is one.
func (s *server) start() {
	s.cmd = exec.Command("redis-server", slices.Concat(s.args, []string{
		"--bind", "127.0.0.1", "--port", s.port, "--dir", s.dir, "--save", "", "--repl-diskless-sync-delay", "0",
	})...)
	require.NoError(s.t, s.cmd.Start())
	eventually(s.t, "Redis starts", func() bool {
		conn, err := net.Dial("tcp", s.Options().Addr)
		return err == nil && conn.Close() == nil && s.Ping(context.Background()).Err() == nil
	})
	require.Contains(s.t, s.Info(context.Background(), "server").Val(), fmt.Sprintf("process_id:%d\r", s.cmd.Process.Pid),
		"another process took the port")
}

func (s *server) kill() {
	_ = s.cmd.Process.Kill() // it may be dead already
	_ = s.cmd.Wait()
}

func (s *server) do(args ...any) {
	s.t.Helper()
	require.NoError(s.t, s.Do(context.Background(), args...).Err())
}

// A link is the network between one guard and Redis.
type link struct {
	to     atomic.Pointer[server]
	silent atomic.Bool // requests vanish, and nothing says so
	down   atomic.Bool // requests fail
	writes atomic.Int64

	mu    sync.Mutex
	conns []net.Conn
}

type linkConn struct {
	net.Conn
	link *link
}

var errDown = errors.New("the link is down")

func (l *link) dial(ctx context.Context, network, _ string) (net.Conn, error) {
	conn, err := new(net.Dialer).DialContext(ctx, network, l.to.Load().Options().Addr)
	if err != nil {
		return nil, err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.conns = append(l.conns, conn)
	return linkConn{conn, l}, nil
}

func (c linkConn) Write(p []byte) (int, error) {
	c.link.writes.Add(1)
	switch {
	case c.link.down.Load():
		return 0, errDown
	case c.link.silent.Load():
		return len(p), nil
	}
	return c.Conn.Write(p)
}

// reset drops the open connections, and lets new ones work.
func (l *link) reset() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.silent.Store(false)
	l.down.Store(false)
	for _, conn := range l.conns {
		conn.Close()
	}
	l.conns = nil
}

// A world is a source of truth, and the Redis that its guards share.
type world struct {
	t     testing.TB
	mode  Mode
	redis *server
	scans atomic.Int64
	// midScan runs when a scan has its snapshot and has reported none of it.
	midScan atomic.Pointer[func(context.Context) error]

	mu   sync.Mutex
	keys [][]byte
}

func newWorld(t testing.TB, mode Mode) *world {
	w := &world{t: t, mode: mode}
	if mode != Local {
		w.redis = startRedis(t)
	}
	w.insert(100)
	return w
}

func inModes(t *testing.T, modes []Mode, test func(t *testing.T, w *world)) {
	t.Parallel()
	for _, mode := range modes {
		t.Run(modeNames[mode], func(t *testing.T) {
			t.Parallel()
			test(t, newWorld(t, mode))
		})
	}
}

var (
	allModes    = []Mode{Local, Central, Broadcast, Recent}
	sharedModes = allModes[1:]
)

// insert writes new keys to the source, and tells no guard.
func (w *world) insert(count int) [][]byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	for range count {
		w.keys = append(w.keys, fmt.Append(nil, "key", len(w.keys)))
	}
	return slices.Clone(w.keys[len(w.keys)-count:])
}

func (w *world) snapshot() [][]byte {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.keys)
}

func (w *world) scan(ctx context.Context, add func([]byte)) error {
	w.scans.Add(1)
	keys := w.snapshot()
	if hook := w.midScan.Load(); hook != nil {
		if err := (*hook)(ctx); err != nil {
			return err
		}
	}
	for _, key := range keys {
		add(key)
	}
	return nil
}

// holdNextScan stops the next scan once it has its snapshot, until resume is called.
func (w *world) holdNextScan() (held <-chan struct{}, resume func()) {
	reached, resumed := make(chan struct{}), make(chan struct{})
	var taken atomic.Bool
	w.midScan.Store(new(func(context.Context) error {
		if !taken.Swap(true) {
			close(reached)
			select {
			case <-resumed:
			case <-w.t.Context().Done():
			}
		}
		return nil
	}))
	return reached, func() { close(resumed) }
}

// A node is one server's guard.
type node struct {
	*Guard
	*link
	w *world
}

func (w *world) start(changes ...func(*Options)) node {
	l := new(link)
	opts := Options{Mode: w.mode, Name: "test", Keys: 2000, FalsePositiveRate: 0.001, lease: testLease}
	if w.redis != nil {
		l.to.Store(w.redis)
		opts.Redis = &redis.UniversalOptions{Addrs: []string{w.redis.Options().Addr}, Dialer: l.dial, DialerRetries: 1}
	}
	for _, change := range changes {
		change(&opts)
	}
	g, err := New(w.scan, &opts)
	require.NoError(w.t, err)
	w.t.Cleanup(func() { require.NoError(w.t, g.Close()) })
	return node{g, l, w}
}

// ready starts a guard, and waits until it rejects keys and has no build under way.
func (w *world) ready(changes ...func(*Options)) node {
	n := w.start(changes...)
	n.awaitRejecting()
	return n
}

func (n node) passes(key []byte) bool {
	found, _ := n.Lookup(context.Background(), key, func() (bool, error) { return true, nil })
	return found
}

// rejecting tries several absent keys, since any one may be a false positive.
func (n node) rejecting() bool {
	return !n.passes([]byte("absent")) || !n.passes([]byte("missing")) || !n.passes([]byte("gone"))
}

func (n node) awaitRejecting() {
	n.w.t.Helper()
	eventually(n.w.t, "the guard rejects absent keys", func() bool { return n.rejecting() && len(n.building) == 0 })
}

// askRecent repeats a check that fails, since on a busy machine the primary's term can run out.
func (n node) askRecent(epoch string, position int64, hash uint64) (answer verdict) {
	eventually(n.w.t, "Redis answers", func() bool {
		var err error
		answer, err = n.shared.checkRecent(n.w.t.Context(), epoch, position, hash)
		return err == nil
	})
	return answer
}

// write inserts keys and adds them, as a service does.
func (n node) write(count int) [][]byte {
	n.w.t.Helper()
	keys := n.w.insert(count)
	eventually(n.w.t, "Add succeeds", func() bool { return n.Add(context.Background(), keys...) == nil })
	return keys
}

// requireRule fails if the guard rejects any of the keys.
func (n node) requireRule(keys [][]byte) {
	n.w.t.Helper()
	for _, key := range keys {
		require.True(n.w.t, n.passes(key), "%s was rejected after Add had returned", key)
	}
}

// requireRecovery holds the guard to the rule while it recovers, and afterwards.
func (n node) requireRecovery(keys [][]byte) {
	n.w.t.Helper()
	n.requireRule(keys)
	n.awaitRejecting()
	n.requireRule(n.w.snapshot())
}
