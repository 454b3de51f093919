package space

import (
	"context"
	"crypto/sha256"
	"fmt"
	"math"
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/bucket"
)

// A family is count keys of one shape, whose values do not compress.
type family struct {
	count, valueBytes int
	key               func(i int) string
}

func numbered(format string) func(int) string {
	return func(i int) string { return fmt.Sprintf(format, i) }
}

func hashed(prefix string) func(int) string {
	return func(i int) string {
		sum := sha256.Sum256(fmt.Append(nil, i))
		return prefix + string(sum[:])
	}
}

func in(names ...string) string {
	var prefix []byte
	for _, name := range names {
		prefix = bucket.Nest(prefix, name)
	}
	return string(prefix)
}

func storeOf(t *testing.T, families ...family) *tamis.DB {
	db, err := tamis.Open(t.TempDir(), nil)
	require.NoError(t, err)
	t.Cleanup(func() { require.NoError(t, db.Close()) })
	random := rand.NewChaCha8([32]byte{})
	var b tamis.Batch
	for _, f := range families {
		value := make([]byte, f.valueBytes)
		for i := range f.count {
			_, _ = random.Read(value) // never fails
			b.Put([]byte(f.key(i)), value)
		}
	}
	require.NoError(t, db.Apply(&b))
	require.NoError(t, db.Flush())
	return db
}

// outline names the groups in order, with those inside one in brackets.
func outline(groups []*Group) string {
	var words []string
	for _, g := range groups {
		names, word := bucket.Split(g.Stored)
		switch g.Kind {
		case Bucket:
			word = []byte("@" + names[len(names)-1])
		case Prefix:
			word = fmt.Appendf(nil, "%s*", word)
		}
		if len(g.Inside) > 0 {
			word = fmt.Appendf(nil, "%s[%s]", word, outline(g.Inside))
		}
		words = append(words, string(word))
	}
	return strings.Join(words, " ")
}

func TestScanAndEstimateFindTheSameGroups(t *testing.T) {
	for _, tc := range []struct {
		name     string
		families []family
		want     string
	}{
		{"separators", []family{
			{30_000, 200, numbered("user:%d")}, {10_000, 200, numbered("upload/2026/%d")}, {5_000, 200, numbered("upload/2025/%d")},
		}, "user:* upload/*[upload/2026/* upload/2025/*]"},
		{"no separators", []family{{30_000, 200, numbered("user%d")}, {10_000, 200, numbered("item%d")}}, "user* item*"},
		{"hashes", []family{{40_000, 200, hashed("")}}, ""},
		{"tagged hashes", []family{
			{30_000, 200, hashed("h")}, {15_000, 200, hashed("\xff")}, {8_000, 200, hashed("\x00")},
		}, "h* \xff* \x00*"},
		{"buckets", []family{
			{20_000, 200, numbered(in("a", "b") + "doc:%d")}, {10_000, 200, hashed(in("a"))}, {15_000, 200, hashed(in("ab"))},
		}, "@a[@b[doc:*]] @ab"},
		{"large values", []family{
			{20_000, 200, numbered("user:%d")}, {1, 8 << 20, numbered("video%d")}, {2_000, 5_000, numbered("image/%d")},
		}, "image/* video0 user:*"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			db := storeOf(t, tc.families...)
			exact, err := Measure(t.Context(), db, Query{Limit: 100})
			require.NoError(t, err)
			require.True(t, exact.Exact)
			require.Equal(t, tc.want, outline(exact.Groups))

			rough, err := estimate(t.Context(), db, Query{})
			require.NoError(t, err)
			rough.Groups = largest(rough.Groups, len(strings.Fields(strings.ReplaceAll(tc.want, "[", " "))))
			require.Equal(t, tc.want, outline(rough.Groups))
			require.InEpsilon(t, exact.Bytes, rough.Bytes, 0.1)
			for i, g := range exact.Groups {
				require.InEpsilon(t, g.Bytes, rough.Groups[i].Bytes, 0.1, "%q", g.Stored)
			}
		})
	}
}

func TestExactSizesAreThoseOfEachGroupsRange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	places := []string{"", in("a"), in("a", ""), in("b")}
	db := storeOf(t, family{3_000, 3, func(int) string {
		key := places[random.IntN(len(places))]
		for range random.IntN(7) {
			key += []string{"a", "bc", ":", "\x00", "\xff"}[random.IntN(5)]
		}
		return key
	}})
	usage, err := Measure(t.Context(), db, Query{Limit: math.MaxInt})
	require.NoError(t, err)
	require.NotEmpty(t, usage.Groups)
	for groups := usage.Groups; len(groups) > 0; groups = append(groups[1:], groups[0].Inside...) {
		var want Size
		it := db.Iter(groups[0].keys())
		for key, value := range it.All() {
			want.Bytes += int64(len(key) - bucket.PrefixLen(key) + len(value))
			want.Keys++
		}
		require.NoError(t, it.Close())
		require.Equal(t, want, groups[0].Size, "%s %q", groups[0].Kind, groups[0].Stored)
	}
}

func TestTheTreeDoesNotGrowWithTheKeys(t *testing.T) {
	const keys = 500_000
	tree := tally{open: []branch{{}}}
	for i := range keys {
		tree.add(fmt.Appendf(nil, "%09d", i), 10)
	}
	tree.closeBeyond(0)
	branches := tree.open
	for i := 0; i < len(branches); i++ {
		branches = append(branches, branches[i].forks...)
	}
	require.Less(t, len(branches), 10*parts)
}

func TestAScanGivesUpOrIsInterrupted(t *testing.T) {
	db := storeOf(t, family{10, 1, numbered("%d")})
	_, err := scan(t.Context(), db, Query{}, 10)
	require.NoError(t, err)
	_, err = scan(t.Context(), db, Query{}, 9)
	require.ErrorIs(t, err, errTooManyKeys)

	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err = Measure(ctx, db, Query{})
	require.ErrorIs(t, err, context.Canceled)
	_, err = estimate(ctx, db, Query{})
	require.ErrorIs(t, err, context.Canceled)
}
