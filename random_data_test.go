package tamis_test

import (
	"encoding/binary"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/tamisdb/tamis"
)

// keyShapes turn a number into a key.
var keyShapes = []func(n int) string{
	func(n int) string { return fmt.Sprintf("%05d", n) },
	func(n int) string { return fmt.Sprintf("%016x", uint64(n)*0x9e3779b97f4a7c15) },
	func(n int) string { return fmt.Sprintf("%s/%02d/%d", strings.Repeat("shared", 20), n%13, n) },
	func(n int) string { return fmt.Sprintf("%c%c%c/%d", 'a'+n%3, 'a'+n%5, 'a'+n%7, n) },
	func(n int) string { return fmt.Sprintf("%d-ties-in-eight-bytes-%d", n%4, n) },
	func(n int) string { return string(binary.BigEndian.AppendUint64(nil, uint64(n)-100)) },
	func(n int) string { return strings.Repeat("\x00", n%12) + strings.Repeat("\xff", n/12%12) },
	func(n int) string { return strings.Repeat("\xff", n%12) + strings.Repeat("\x00", n/12%12) },
	func(n int) (key string) { // the empty key, and keys that are prefixes of each other
		for ; n > 0; n = (n - 1) / 4 {
			key += "\x00\x01a\xff"[(n-1)%4:][:1]
		}
		return key
	},
	func(n int) string {
		if n%50 == 0 {
			return strings.Repeat("k", 5000) + fmt.Sprint(n)
		}
		return "k" + fmt.Sprint(n)
	},
}

func oneOf[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

const largeStoreKeys = 20_000

// generator makes the options, keys and writes of one seed.
type generator struct {
	*rand.Rand
	shapes          []func(int) string
	keys            int
	valueBytes      int
	expiringPercent int
	rangePercent    int
	serial          int // makes every value unique
	encrypts        bool
	openings        int
}

func newGenerator(seed uint64) *generator {
	rng := rand.New(rand.NewPCG(seed, 0))
	g := &generator{
		Rand: rng, encrypts: seed%3 == 0, keys: oneOf(rng, 8, 100, 600, 3000), valueBytes: oneOf(rng, 1, 30, 100, 500),
		expiringPercent: oneOf(rng, 0, 0, 5, 50), rangePercent: oneOf(rng, 0, 1, 1, 8),
	}
	if g.percent(6) {
		g.keys, g.valueBytes = largeStoreKeys, min(g.valueBytes, 100)
	}
	for range oneOf(rng, 1, 1, 2, 5) {
		g.shapes = append(g.shapes, oneOf(rng, keyShapes...))
	}
	return g
}

func (g *generator) percent(chance int) bool { return g.IntN(100) < chance }

func (g *generator) options() tamis.Options {
	memtable := oneOf[int64](g.Rand, 1<<10, 4<<10, 16<<10, 32<<10, 256<<10)
	if g.keys == largeStoreKeys {
		memtable = oneOf[int64](g.Rand, 32<<10, 256<<10, 2<<20)
	}
	return tamis.Options{
		MemoryBytes:     max(2*memtable, oneOf[int64](g.Rand, 64<<10, 64<<10, 256<<10, 16<<20)),
		MemtableBytes:   memtable,
		Durability:      g.durability(),
		Compression:     oneOf(g.Rand, tamis.Snappy, tamis.NoCompression, tamis.Zstd),
		LargeValueBytes: oneOf(g.Rand, 0, 0, -1, 1, 40, 200),
		Keyring:         g.nextKeyring(),
		MaxOpenFiles:    oneOf(g.Rand, 0, 1, 20),
		Filter: tamis.FilterOptions{
			BitsPerKey: oneOf(g.Rand, 0, 0.5, 3, 64),
			Policy:     oneOf(g.Rand, tamis.FilterTuned, tamis.FilterRibbon, tamis.FilterUniform, tamis.FilterOff),
			PrefixLen:  oneOf(g.Rand, 0, 0, 1, 2, 3, 4, 123),
		},
	}
}

// nextKeyring leaves a store plain at first, and then has each of two keys first in turn.
func (g *generator) nextKeyring() *tamis.Keyring {
	g.openings++
	if !g.encrypts || g.openings == 1 {
		return nil
	}
	keys, _ := tamis.NewKeyring(secretKey(g.openings%2), secretKey(1-g.openings%2)) // their length is right
	return keys
}

func (g *generator) durability() tamis.Durability {
	return oneOf(g.Rand, tamis.Synced, tamis.Written, tamis.Buffered)
}

func (g *generator) key() string {
	n := g.IntN(g.keys)
	if g.percent(20) {
		n %= 5 // many versions of a few keys
	}
	return g.shapes[n%len(g.shapes)](n / len(g.shapes))
}

// nearKey returns a key, or a neighbour of one.
func (g *generator) nearKey() string {
	key := g.key()
	switch g.IntN(10) {
	case 0:
		return key + oneOf(g.Rand, "\x00", "\xff")
	case 1:
		return key[:g.IntN(len(key)+1)]
	}
	return key
}

func (g *generator) value() string {
	size := g.IntN(2 * g.valueBytes)
	switch chance := g.IntN(400); {
	case chance < 12:
		return ""
	case chance < 15:
		size = 3000 + g.IntN(7000) // around a block
	case chance == 15 && g.percent(20):
		size = 60_000 + g.IntN(10_000) // around what 16 bits address
	}
	g.serial++
	value := fmt.Appendf(nil, "%d:", g.serial)
	for noisy := g.percent(50); len(value) < size; {
		value = append(value, "padding"...)
		if noisy {
			value = binary.LittleEndian.AppendUint64(value, g.Uint64())
		}
	}
	return string(value)
}

func (g *generator) expiry() int64 {
	if !g.percent(g.expiringPercent) {
		return 0
	}
	lifetime := time.Duration(1+g.IntN(20)) * time.Second
	if g.percent(50) {
		return -int64(lifetime)
	}
	return time.Now().Add(lifetime - 3*time.Second).UnixNano() // some are past already
}

// keyRange may be empty, reversed or open.
func (g *generator) keyRange() tamis.Range {
	a, b := g.nearKey(), g.nearKey()
	switch g.IntN(10) {
	case 0:
		return tamis.Range{}
	case 1:
		return tamis.Range{Start: []byte(a)}
	case 2:
		return tamis.Range{End: []byte(a)}
	case 3:
		return tamis.Range{Start: []byte(a), End: []byte(b)}
	case 4, 5, 6:
		return tamis.Prefix([]byte(a[:min(len(a), oneOf(g.Rand, 1, 2, 3, 4, 5, 123, len(a)))]))
	}
	return tamis.Range{Start: []byte(min(a, b)), End: []byte(max(a, b))}
}

// mutation mostly keeps a range delete to a few of the present keys, so that the store can grow.
func (g *generator) mutation(present sortedMap) mutation {
	switch {
	case g.percent(g.rangePercent):
		if len(present) == 0 || g.percent(10) {
			return mutation{kind: deleteRangeKind, span: spanOf(g.keyRange())}
		}
		from := g.IntN(len(present))
		to := min(from+g.IntN(12), len(present)-1)
		r := tamis.Range{Start: []byte(present[from].key), End: []byte(present[to].key + oneOf(g.Rand, "", "\x00"))}
		return mutation{kind: deleteRangeKind, span: spanOf(r)}
	case g.percent(20):
		return mutation{kind: deleteKind, span: pointSpan(g.key())}
	}
	return mutation{putKind, pointSpan(g.key()), g.value(), g.expiry()}
}
