package version_test

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/internal/version"
)

func TestHorizonKnowsWhoSeesAWrite(t *testing.T) {
	h := version.NewHorizon([]version.Moment{{Seq: 20}, {Seq: 10}}, entry.MaxSeq, 0)
	for seq, want := range map[uint64]uint64{0: 10, 10: 10, 11: 20, 20: 20, 21: entry.MaxSeq} {
		assert.Equal(t, want, h.FirstToSee(seq), "write %d", seq)
	}
	for pair, want := range map[[2]uint64]bool{{1, 10}: false, {10, 11}: true, {11, 20}: false, {1, 30}: true, {21, 30}: false} {
		assert.Equal(t, want, h.Between(pair[0], pair[1]), "writes %v", pair)
	}
}

func TestAVersionExpiresOnlyForAllWhoSeeIt(t *testing.T) {
	// The clock went back between the second and the third snapshot.
	h := version.NewHorizon([]version.Moment{{Seq: 10, Now: 100}, {Seq: 20, Now: 300}, {Seq: 30, Now: 200}}, entry.MaxSeq, 400)
	for v, want := range map[entry.Version]bool{
		{Seq: 5}:               false,
		{Seq: 5, Expiry: 100}:  true,
		{Seq: 5, Expiry: 101}:  false,
		{Seq: 15, Expiry: 200}: true,
		{Seq: 15, Expiry: 250}: false,
		{Seq: 31, Expiry: 400}: true,
		{Seq: 31, Expiry: 401}: false,
	} {
		assert.Equal(t, want, h.Expired(v), "%+v", v)
	}
}
