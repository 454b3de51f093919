package main

import (
	"maps"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/archive"
)

// TestMain lets the test's program stand in for the example's, when start runs it in a role.
func TestMain(m *testing.M) {
	if len(os.Args) == 3 && !strings.HasPrefix(os.Args[1], "-") {
		main()
		return
	}
	m.Run()
}

// A pair is a writer and a replica that a test kills and restarts.
type pair struct {
	t               *testing.T
	site            site
	writer, replica *process
	// Each log may be read while its process is not running.
	writerLog, replicaLog strings.Builder
}

func startPair(t *testing.T) *pair {
	p := &pair{t: t, site: site(t.TempDir())}
	t.Cleanup(func() { t.Logf("writer:\n%sreplica:\n%s", &p.writerLog, &p.replicaLog) })
	p.startWriter()
	p.write(20)
	p.startReplica()
	p.catchUp()
	return p
}

func (p *pair) start(r role, log *strings.Builder) *process {
	started, err := start(r, p.site, log)
	require.NoError(p.t, err)
	p.t.Cleanup(started.kill)
	return started
}

// startWriter returns after the writer's first commit.
func (p *pair) startWriter() {
	p.writer = p.start(writerRole, &p.writerLog)
	p.write(1)
}

func (p *pair) startReplica() { p.replica = p.start(replicaRole, &p.replicaLog) }

// kill requires that the process has not ended by itself.
func (p *pair) kill(victim *process) {
	select {
	case <-victim.ended:
		require.Failf(p.t, "a process ended by itself", "the %s, with %v", victim.role, victim.err)
	default:
		victim.kill()
	}
}

// write waits for so many more commits.
func (p *pair) write(commits int64) {
	require.NoError(p.t, p.writer.await(p.writer.commit.Load()+commits))
}

// catchUp waits until the replica has all that is acknowledged now.
func (p *pair) catchUp() { require.NoError(p.t, p.replica.await(p.writer.commit.Load())) }

// requireEqualStores stops both processes.
func (p *pair) requireEqualStores() {
	require.NoError(p.t, stopInStep(p.writer, p.replica))
	_, err := compareStores(p.site)
	require.NoError(p.t, err)
	require.Equal(p.t, p.writer.commit.Load(), requirePrefix(p.t, p.site.replicaDir()))
}

// requirePrefix requires that a store holds just the load's first commits, and returns their number.
func requirePrefix(t *testing.T, dir string) int64 {
	entries, err := readStore(dir)
	require.NoError(t, err)
	delete(entries, string(positionKey))
	got := make(map[string]string)
	for key, e := range entries {
		got[key] = e.value
	}
	commits, err := strconv.ParseInt(got[string(lastCommitKey)], 10, 64)
	require.NoError(t, err)
	require.Equal(t, modelAfter(commits), got)
	return commits
}

func modelAfter(commits int64) map[string]string {
	model := make(map[string]string)
	for n := range commits {
		for op := range commitNumber(n + 1).All() {
			switch op.Kind {
			case tamis.OpPut:
				model[string(op.Key)] = string(op.Value)
			case tamis.OpDelete:
				delete(model, string(op.Key))
			case tamis.OpDeleteRange:
				maps.DeleteFunc(model, func(key, _ string) bool {
					return key >= string(op.Range.Start) && key < string(op.Range.End)
				})
			}
		}
	}
	return model
}

// An acknowledgement says that a commit had returned by some time.
type acknowledgement struct {
	commit int64
	by     time.Time
}

func (p *pair) latestPoint() time.Time {
	points, err := archive.Points(p.t.Context(), archive.Dir(p.site.archiveDir()))
	require.NoError(p.t, err)
	if len(points) == 0 {
		return time.Time{}
	}
	return points[len(points)-1].Time
}

// awaitPoint returns once the archive has a point from after the call, with the acknowledgements seen meanwhile.
func (p *pair) awaitPoint() []acknowledgement {
	var seen []acknowledgement
	for len(seen) == 0 || !p.latestPoint().After(seen[0].by) {
		commit := p.writer.commit.Load()
		seen = append(seen, acknowledgement{commit, time.Now()})
		p.write(5)
	}
	return seen
}

func TestTheTourEndsWithEqualStores(t *testing.T) {
	var out strings.Builder
	require.NoError(t, tour(&out, time.Millisecond))
	require.Equal(t, tourSteps, strings.Count(out.String(), "behind"))
	require.Contains(t, out.String(), "The two stores are equal")
}

func TestTheReplicaResumesAfterKillsOfEitherProcess(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	for range 4 {
		p.write(50)
		p.kill(p.replica)
		requirePrefix(t, p.site.replicaDir())
		p.write(50)
		p.startReplica()
		p.catchUp()

		p.kill(p.writer)
		acknowledged := p.writer.commit.Load()
		require.GreaterOrEqual(t, requirePrefix(t, p.site.writerDir()), acknowledged)
		p.startWriter()
		p.catchUp()
	}
	p.requireEqualStores()
	require.Equal(t, "The replica copies a snapshot.\n", p.replicaLog.String(), "it never started over")
}

func TestALostStoreComesBackFromTheArchive(t *testing.T) {
	t.Parallel()
	p := startPair(t)
	for range 2 {
		p.write(50)
		p.kill(p.writer)
		p.startWriter()
	}
	// Of three points under load, at least two come from Follow's intervals, and not from its start.
	var seen []acknowledgement
	for range 3 {
		seen = append(seen, p.awaitPoint()...)
	}
	p.write(20)
	p.kill(p.writer)
	p.kill(p.replica)
	lostAt := p.writer.commit.Load()
	require.NoError(t, os.RemoveAll(p.site.writerDir()))

	require.NoError(t, archive.Restore(t.Context(), archive.Dir(p.site.archiveDir()), time.Time{}, p.site.writerDir(), nil))
	restored := requirePrefix(t, p.site.writerDir())
	require.LessOrEqual(t, restored, lostAt+1, "only one commit can be made and not yet reported")
	points, err := archive.Points(t.Context(), archive.Dir(p.site.archiveDir()))
	require.NoError(t, err)
	previous := points[len(points)-2].Time // a point's time is taken just after its state
	for _, a := range seen {
		if a.by.Before(previous) {
			require.GreaterOrEqual(t, restored, a.commit, "acknowledged before the latest point began")
		}
	}

	// The restored store has another history, so the replica starts over. Kills fall all along that.
	p.startWriter()
	for commits := range int64(8) {
		p.startReplica()
		p.write(3 * commits)
		p.kill(p.replica)
	}
	// The old replica may be ahead of the restored store. Past its last commit, only a new one can catch up.
	require.NoError(t, p.writer.await(lostAt+2))
	p.startReplica()
	p.requireEqualStores()
	require.Contains(t, p.replicaLog.String(), "The replica starts over")
}

func TestTheReplicaReplacesWhatACrashLeftInScratch(t *testing.T) {
	p := startPair(t)
	p.kill(p.replica)
	dir := p.site.replicaDir()
	require.NoError(t, discard(dir))
	files, err := os.ReadDir(scratchOf(dir))
	require.NoError(t, err)
	require.NoError(t, os.Remove(filepath.Join(scratchOf(dir), files[0].Name())))

	p.startReplica()
	p.requireEqualStores()
	require.NoDirExists(t, scratchOf(dir))
}

func TestADifferenceIsFound(t *testing.T) {
	s := site(t.TempDir())
	for dir, value := range map[string]string{s.writerDir(): "new", s.replicaDir(): "old"} {
		db, err := tamis.Open(dir, nil)
		require.NoError(t, err)
		require.NoError(t, db.Put([]byte("key"), []byte(value)))
		require.NoError(t, db.Close())
	}
	_, err := compareStores(s)
	require.ErrorContains(t, err, `for "key"`)
}
