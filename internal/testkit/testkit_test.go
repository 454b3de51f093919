package testkit

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestUpdateRewritesListingsButNoGoldenFile(t *testing.T) {
	t.Chdir(t.TempDir())
	defer func(was bool) { *update = was }(*update)

	*update = true
	require.Equal(t, "first", string(Golden(t, "sample", []byte("first"))))
	require.Equal(t, "first", string(Golden(t, "sample", []byte("second"))))
	require.Equal(t, "first", Listing(t, "list", "first"))
	require.Equal(t, "second", Listing(t, "list", "second"))

	*update = false
	require.Equal(t, "second", Listing(t, "list", "third"))
}
