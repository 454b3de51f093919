package tamis_test

import (
	"bytes"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

func (r *trial) sleep() {
	d := oneOf(r.Rand, time.Millisecond, 20*time.Millisecond, time.Second, time.Second, 4*time.Second)
	r.note("sleep %v", d)
	time.Sleep(d)
}

func (r *trial) flush() {
	r.note("Flush")
	r.ok(r.db.Flush())
}

func (r *trial) compact() {
	keys := r.keyRange()
	r.note("Compact %.40q", keys)
	r.ok(r.db.Compact(r.t.Context(), keys))
	if len(keys.Start)+len(keys.End) == 0 {
		require.Zero(r.t, r.db.Stats().Blobs.DeadBytes)
	}
}

func (r *trial) waitIdle() {
	r.note("WaitIdle")
	r.ok(r.db.WaitIdle(r.t.Context()))
	size, err := r.db.EstimateBytes(r.keyRange())
	r.ok(err)
	require.GreaterOrEqual(r.t, size, int64(0))
}

func (r *trial) check() {
	r.note("Check")
	r.ok(r.db.Check(r.t.Context()))
}

// moveTo goes on in a new store, which create must make with the same data.
func (r *trial) moveTo(create func(dir string, opts *tamis.Options) error) {
	r.copies++
	dir, opts := fmt.Sprint("copy", r.copies), r.options()
	opts.FS = r.fs
	r.ok(create(dir, &opts))
	r.dir = dir
	r.reopen()
}

func (r *trial) checkpoint() {
	r.note("Checkpoint")
	r.moveTo(func(dir string, _ *tamis.Options) error { return r.db.Checkpoint(dir) })
}

func (r *trial) backUpAndRestore() {
	r.note("Backup and Restore")
	var stream bytes.Buffer
	r.ok(r.db.Backup(r.t.Context(), &stream))
	r.moveTo(func(dir string, opts *tamis.Options) error { return tamis.Restore(r.t.Context(), &stream, dir, opts) })
}

func (r *trial) load() {
	r.note("Load")
	r.moveTo(func(dir string, opts *tamis.Options) error {
		return tamis.Load(r.t.Context(), dir, opts, func(put func(key, value []byte, opts ...tamis.WriteOption) error) error {
			for _, i := range r.Perm(len(r.data)) {
				rec := r.data[i]
				if r.percent(10) {
					r.ok(put([]byte(rec.key), []byte("replaced")))
				}
				r.ok(put([]byte(rec.key), []byte(rec.value), expiryOptions(rec.expiry)...))
			}
			return nil
		})
	})
}
