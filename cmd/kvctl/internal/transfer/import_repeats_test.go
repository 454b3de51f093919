package transfer

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

func TestRepeatsAreCountedExactlyWithFewLookups(t *testing.T) {
	t.Parallel()
	const seed, puts, never = 1, 5 * minLookups, -1
	for _, shortLivedFrom := range []int{never, 10, 3 * minLookups} {
		synctest.Test(t, func(t *testing.T) {
			db, err := tamis.Open(t.TempDir(), &tamis.Options{Durability: tamis.Buffered})
			require.NoError(t, err)
			defer db.Close()
			random, has := rand.New(rand.NewPCG(seed, 0)), map[string]bool{}
			for i := range 500 {
				key := fmt.Sprint(random.IntN(puts))
				has[key] = true
				require.NoError(t, db.Put([]byte(key), nil))
				require.NoError(t, db.Put(fmt.Appendf(nil, "%d expires", i), nil, tamis.TTL(time.Second)))
			}
			counter, want := newRepeatCounter(db), int64(0)
			for i := range puts {
				key, shortLived := fmt.Sprint(random.IntN(puts)), shortLivedFrom != never && i >= shortLivedFrom
				if has[key] {
					want++
				}
				has[key] = true
				require.NoError(t, counter.add([]byte(key), shortLived))
				var opts []tamis.WriteOption
				if shortLived {
					opts = append(opts, tamis.TTL(time.Second))
				}
				require.NoError(t, db.Put([]byte(key), nil, opts...))
			}
			time.Sleep(2 * time.Second) // on the bubble's clock
			require.NoError(t, counter.settle())
			require.Equal(t, want, counter.repeated, "seed %d, short-lived from %d", seed, shortLivedFrom)
			if shortLivedFrom == never {
				require.EqualValues(t, minLookups, db.Stats().Gets)
			}
		})
	}
}
