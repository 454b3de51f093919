package rigs

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math/rand/v2"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/faultfs"
)

const (
	storeDir       = "/data/of/store"
	checkpointsDir = "/checkpoints"
	repairedDir    = "/repaired"
)

// A crash is a disk as some moment left it, and what had been promised by then.
type crash struct {
	disk *faultfs.Disk
	promise
	story     string
	encrypted bool // the lives that follow have a keyring
}

func emptyDisk() crash {
	return crash{faultfs.NewDisk(), newHistory([lanes]contents{}).promise(), "an empty disk", allEncrypted}
}

// A life is one process on a simulated disk. It recovers from a crash, proves
// that it has what was promised, writes, and closes the store. On the way it
// collects the crashes that could have ended it.
type life struct {
	from           crash
	shape          shape
	seed           uint64
	writers, steps int
	// crashChance is the share of the changes to the disk before which it crashes.
	crashChance float64
	fault       *fault // or nil
	compactsAll bool   // as soon as it has recovered

	disk  *faultfs.Disk
	files *faultfs.Counter
	opts  tamis.Options

	mu      sync.Mutex // before history.mu
	rng     *rand.Rand
	history *history // nil until the store has recovered
	crashes []crash
	// diskAtFault is the disk as the fault first struck it.
	diskAtFault *faultfs.Disk
}

// live returns the crashes. The last two come after Close.
func (l *life) live() ([]crash, error) {
	l.rng, l.disk = newRand(l.seed, 100), l.from.disk.Kill()
	l.opts = l.shape.options(l.rng)
	l.opts.KeepChangesBytes = pick[int64](newRand(l.seed, 101), 0, 8<<10, allHistory, allHistory)
	if l.fault != nil { // the same workload, with crashes at other moments
		l.rng = newRand(l.seed, uint64(l.fault.skip)<<8|uint64(l.fault.kind))
	}
	l.files = faultfs.Count(faultfs.Wrap(l.disk, l.before), "")
	l.opts.FS, l.opts.Keyring = l.files, nextKeyring(l.from.encrypted)

	err := l.verifyCheckpoint()
	if err == nil && l.fault == nil && l.seed%8 == 0 {
		err = l.verifyWithoutRecovery()
	}
	if err == nil {
		err = l.openAndWork()
	}
	if open, _ := l.files.OpenFiles(); err == nil && open != 0 {
		err = fmt.Errorf("%d files are still open after Close", open)
	}
	if err != nil {
		return nil, fmt.Errorf("after %s%s: %w", l.from.story, l.fault, err)
	}
	if l.from.story != emptyDisk().story {
		totals.crashes.Add(1)
	}
	l.crashNow("the end", killed, cutLosingAll)
	return l.crashes, nil
}

func (l *life) openAndWork() error {
	db, found, err := l.open()
	if l.fault.explains(err) {
		l.fault.end()
		db, found, err = l.open()
	}
	if err != nil {
		return err
	}
	h := newHistory(found)
	l.mu.Lock()
	l.history = h
	l.mu.Unlock()

	stopListener := l.startListener(db, found)
	if l.compactsAll {
		err = l.compactAll(db)
	}
	if err == nil {
		err = l.work(db)
	}
	if err == nil && l.fault != nil && !l.fault.outlastsClose {
		err = l.verifyResumption(db)
	}
	closed := h.begin(0, step{kind: syncStep, durability: tamis.Synced})
	closeErr := db.Close()
	err = errors.Join(err, stopListener())
	if closeErr == nil || strings.Contains(closeErr.Error(), "all writes are safe") {
		closed()
	}
	if l.fault.explains(closeErr) {
		return err
	}
	return errors.Join(err, closeErr)
}

func (l *life) open() (*tamis.DB, [lanes]contents, error) {
	db, err := tamis.Open(storeDir, &l.opts)
	if err != nil {
		return nil, [lanes]contents{}, fmt.Errorf("Open: %w", err)
	}
	found, err := inspect(db)
	if err == nil {
		err = l.from.keptBy(found)
	}
	if err == nil {
		err = l.verifyReplica(db, found)
	}
	if err != nil {
		_ = db.Close() // the first error says more
	}
	return db, found, err
}

func (l *life) verifyCheckpoint() error {
	c, p := l.from.checkpoint, l.from.promise
	if c.dir == "" {
		return nil
	}
	p.written, p.heard = c.holds, counts{}
	_, err := verifyStore(c.dir, tamis.Options{FS: l.disk, ReadOnly: true, MemoryBytes: l.opts.MemoryBytes, Keyring: l.opts.Keyring}, p)
	if err == nil || !c.done && (errors.Is(err, fs.ErrNotExist) || errors.Is(err, tamis.ErrFormat)) {
		return nil
	}
	return fmt.Errorf("checkpoint %s (done: %t): %w", c.dir, c.done, err)
}

// verifyWithoutRecovery holds a read-only open and a repair to the promise. No crash is damage.
func (l *life) verifyWithoutRecovery() error {
	disk := l.disk.Kill()
	files := faultfs.Wrap(disk, forbidChanges)
	found, err := verifyStore(storeDir, tamis.Options{FS: files, ReadOnly: true, MemoryBytes: l.opts.MemoryBytes, Keyring: l.opts.Keyring}, l.from.promise)
	if _, missing := disk.Stat(manifestPath); missing != nil && errors.Is(err, fs.ErrNotExist) {
		return l.from.keptBy(found) // the crash came before there was a store
	} else if err != nil {
		return fmt.Errorf("read-only: %w", err)
	}
	report, err := admin.Repair(context.Background(), dirOf(files, storeDir, l.from.encrypted), repairedDir)
	if err == nil && len(report.Damage)+len(report.Doubtful) > 0 {
		err = fmt.Errorf("it reports %q, and doubts %q", report.Damage, report.Doubtful)
	}
	if err == nil {
		_, err = verifyStore(repairedDir, tamis.Options{FS: disk.PowerCutKeeping(nil, 0), MemoryBytes: l.opts.MemoryBytes, Keyring: l.opts.Keyring}, l.from.promise)
	}
	if err != nil {
		return fmt.Errorf("repair: %w", err)
	}
	return nil
}

// forbidChanges is a hook that panics at a change in storeDir, since a caller might swallow an error.
func forbidChanges(op faultfs.Op) error {
	if changesDisk(op.Kind) && op.Kind != faultfs.Lock && strings.HasPrefix(filepath.ToSlash(op.Name), storeDir) {
		panic(fmt.Sprintf("%v of %s, in a store that was only to be read", op.Kind, op.Name))
	}
	return nil
}

func (l *life) work(db *tamis.DB) error {
	var writers sync.WaitGroup
	failures := make([]error, l.writers)
	for lane := range l.writers {
		writers.Go(func() {
			s := newScript(l.shape, l.seed, lane, checkpointsDir)
			for i := 0; i < l.steps/l.writers && failures[lane] == nil; i++ {
				failures[lane] = l.take(db, lane, s.next())
			}
		})
	}
	writers.Wait()
	if err := errors.Join(failures...); err != nil || l.steps == 0 {
		return err
	}
	err := l.take(db, 0, l.lastWrite())
	l.crashNow("Close", cut)
	return err
}

func (l *life) lastWrite() step {
	return step{ops: []op{{key: keyNames[0][0], put: &item{value: fmt.Sprint(l.seed, time.Now())}}}, durability: tamis.Synced}
}

// take runs a step. If the fault stops it, reads must go on.
func (l *life) take(db *tamis.DB, lane int, s step) error {
	succeeded := l.history.begin(lane, s)
	err := s.run(db, lane, l.history.current[lane])
	switch {
	case err == nil && s.kind == pauseStep && l.fault.struck():
		return nil // the Buffered writes may have had nowhere to go
	case err == nil:
		succeeded()
		return nil
	case !l.fault.explains(err):
		return fmt.Errorf("%v: %w", s.kind, err)
	}
	if err := verifyLane(db, lane, l.history.current[lane]); err != nil && (!l.fault.hitsReads() || !l.fault.explains(err)) {
		return fmt.Errorf("a read after a failed %v: %w", s.kind, err)
	}
	time.Sleep(time.Duration(l.seed%3) * time.Millisecond) // in some lives the store gets to retry at once
	return nil
}

// before sees each call of the file system.
func (l *life) before(op faultfs.Op) error {
	l.mu.Lock()
	crashes := changesDisk(op.Kind) && l.rng.Float64() < l.crashChance && (l.fault == nil || l.fault.struck())
	second := pick(l.rng, killed, killed, cutLosingAll)
	yields := pick(l.rng, 0, 0, 1, 3)
	if strings.HasSuffix(op.Name, ".sst") && op.Kind == faultfs.Create && l.shape == shallow {
		yields *= 30 // lets the writers get well ahead of a flush
	}
	delay := l.shape.delay(op, l.rng)
	l.mu.Unlock()
	time.Sleep(delay)
	for range yields {
		runtime.Gosched()
	}
	if crashes {
		l.crashNow(fmt.Sprint(op.Kind, " ", op.Name), cut, second)
	}
	err := l.fault.strike(op)
	if err != nil {
		l.noteFault()
	}
	return err
}

func (l *life) noteFault() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.diskAtFault == nil {
		l.diskAtFault = l.disk.Kill()
	}
}

// changesDisk is false for the calls before which a crash is the same as after them.
func changesDisk(kind faultfs.Kind) bool {
	return !slices.Contains([]faultfs.Kind{faultfs.Open, faultfs.Read, faultfs.List, faultfs.Stat, faultfs.Size, faultfs.Close}, kind)
}

type crashKind string

const (
	killed       crashKind = "the death of the process"
	cut          crashKind = "a power cut"
	cutLosingAll crashKind = "a power cut that keeps nothing unsynced"
)

func (l *life) crashNow(moment string, kinds ...crashKind) {
	l.mu.Lock()
	defer l.mu.Unlock()
	p := l.from.promise
	if p.checkpoint = (checkpoint{}); l.history != nil {
		l.history.mu.Lock() // no commit begins, or is recorded, until the disk is copied
		defer l.history.mu.Unlock()
		p = l.history.promise()
		p.resumable = true
	}
	p.resumable = p.resumable && l.keepsHistory()
	for _, kind := range kinds {
		c := crash{promise: p, encrypted: l.from.encrypted, story: fmt.Sprintf("%s%s,\nthen %s before %s", l.from.story, l.fault, kind, moment)}
		switch kind {
		case killed:
			c.disk = l.disk.Kill()
		case cut:
			c.disk, c.written = l.disk.PowerCut(l.rng), p.synced
		case cutLosingAll:
			c.disk, c.written = l.disk.PowerCutKeeping(nil, 0), p.synced
		}
		l.crashes = append(l.crashes, c)
	}
}
