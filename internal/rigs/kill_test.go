package rigs

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/faultfs"
	"github.com/tamisdb/tamis/vfs"
)

// With these set, the test binary is a victim: a writer that waits to be killed.
const (
	victimDirVariable   = "TAMIS_RIG_VICTIM_DIR"
	victimSeedVariable  = "TAMIS_RIG_VICTIM_SEED"
	victimShapeVariable = "TAMIS_RIG_VICTIM_SHAPE"

	// A victim with this seed makes numbered puts instead of following scripts.
	plainPutsSeed = 0
	plainPuts     = 10_000
	// alive is a victim's first byte of output. Each later one is the lane of a step that returned.
	alive = 0xff
)

type victim struct {
	seed  uint64
	shape shape
}

func (v victim) lanes() int {
	if v.shape == deep {
		return lanes
	}
	return 1 + int(v.seed%lanes)
}

func (v victim) script(lane int) *script { return newScript(v.shape, v.seed, lane, "") }

func (v victim) options() *tamis.Options {
	if v.seed == plainPutsSeed {
		return keyed(tamis.Options{})
	}
	var mu sync.Mutex
	rng := newRand(v.seed, 100)
	opts := v.shape.options(rng)
	if v.shape == deep {
		opts.FS = faultfs.Wrap(vfs.OS(), func(op faultfs.Op) error {
			mu.Lock()
			delay := v.shape.delay(op, rng)
			mu.Unlock()
			time.Sleep(delay)
			return nil
		})
	}
	return keyed(opts)
}

func writeUntilKilled(dir string) error {
	v := victim{
		seed:  setting(victimSeedVariable, parseSeed),
		shape: shape(setting(victimShapeVariable, strconv.Atoi)),
	}
	stopped := make(chan error)
	go func() { // so that it never outlives the test
		_, err := io.Copy(io.Discard, os.Stdin)
		stopped <- errors.Join(errors.New("the test has gone"), err)
	}()
	if err := report(alive); err != nil {
		return err
	}
	db, err := tamis.Open(dir, v.options())
	if err != nil {
		return err
	}
	if v.seed == plainPutsSeed {
		for i := range plainPuts {
			if err := db.Put(numberedKey(i), numberedValue(i), tamis.Written); err != nil {
				return err
			}
			if err := report(0); err != nil {
				return err
			}
		}
		return <-stopped
	}
	for lane := range v.lanes() {
		go func() { stopped <- follow(db, v.script(lane)) }()
	}
	return <-stopped
}

func report(b byte) error {
	_, err := os.Stdout.Write([]byte{b})
	return err
}

func follow(db *tamis.DB, s *script) error {
	current, err := scan(db, lanePrefix(s.lane), (*tamis.Iterator).All)
	for err == nil {
		next := s.next()
		if err = next.run(db, s.lane, current); err == nil {
			current, err = next.applyTo(current), report(byte(s.lane))
		}
	}
	return err
}

// kill starts a victim, waits for that many reports, calls meanwhile, and kills
// it. It returns all the reports that the victim made.
func kill(t *testing.T, dir string, v victim, reports int, meanwhile func()) []byte {
	self, err := os.Executable()
	require.NoError(t, err)
	cmd := exec.CommandContext(t.Context(), self)
	cmd.Env = append(os.Environ(), victimDirVariable+"="+dir, fmt.Sprint(victimSeedVariable, "=", v.seed), fmt.Sprint(victimShapeVariable, "=", v.shape))
	var complaint bytes.Buffer
	cmd.Stderr = &complaint
	_, err = cmd.StdinPipe()
	require.NoError(t, err)
	output, err := cmd.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, cmd.Start())

	first := make([]byte, 1+reports)
	_, readErr := io.ReadFull(output, first)
	if readErr == nil {
		meanwhile()
	}
	killErr := cmd.Process.Kill()
	rest, restErr := io.ReadAll(output)
	require.Error(t, cmd.Wait())
	require.Empty(t, complaint.String(), "the victim failed by itself")
	require.NoError(t, errors.Join(readErr, killErr, restErr))
	totals.kills.Add(1)
	return append(first[1:], rest...)
}

// killRound kills writer after writer on one real directory. Most of the checks
// between them are read-only, so that the next victim has the recovery to do, and may die in it.
func killRound(t *testing.T, seed uint64) {
	parent, err := os.MkdirTemp("", "tamis-kills") // t.TempDir would keep a whole soak's directories
	require.NoError(t, err)
	defer os.RemoveAll(parent)
	rng, dir := newRand(seed, 0), filepath.Join(parent, "store")
	var found [lanes]contents
	for i := range depth(15, 25, 100) {
		v, delay := victim{seed: rng.Uint64() | 1<<32}, time.Duration(rng.IntN(4000))*time.Microsecond
		reports := kill(t, dir, v, pick(rng, 0, 1, rng.IntN(30), rng.IntN(200)), func() { time.Sleep(delay) })

		opts := tamis.Options{ReadOnly: rng.IntN(5) > 0, MemoryBytes: 1 << 20}
		if _, err := os.Stat(filepath.Join(dir, "MANIFEST")); errors.Is(err, fs.ErrNotExist) {
			opts.ReadOnly = false // it died while it made the store
		}
		found, err = verifyStore(dir, opts, replay(found, v, reports))
		require.NoError(t, err, "kill %d, after %d steps", i, len(reports))
	}
}

// replay works out from a victim's reports what it promised.
func replay(start [lanes]contents, v victim, reports []byte) promise {
	h := newHistory(start)
	var scripts [lanes]*script
	var succeeded [lanes]func()
	for lane := range v.lanes() {
		scripts[lane] = v.script(lane)
		succeeded[lane] = h.begin(lane, scripts[lane].next())
	}
	for _, lane := range reports {
		succeeded[lane]()
		succeeded[lane] = h.begin(int(lane), scripts[lane].next())
	}
	return h.promise()
}

func TestWrittenPutsAndTheLockAfterAKill(t *testing.T) {
	for _, wait := range []int{plainPuts / 3, plainPuts} {
		dir := t.TempDir()
		reports := kill(t, dir, victim{seed: plainPutsSeed}, wait, func() {
			_, err := tamis.Open(dir, keyed(tamis.Options{}))
			require.ErrorIs(t, err, tamis.ErrLocked)
		})
		requireNumbered(t, open(t, dir, tamis.Options{}), len(reports))
	}
}
