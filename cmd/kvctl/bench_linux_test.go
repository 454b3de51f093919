package main

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/pagecache"
)

func TestBenchMeasuresAColdDisk(t *testing.T) {
	t.Parallel()
	if err := pagecache.Check(t.TempDir()); err != nil {
		t.Skip(err)
	}
	report := output(t, "bench", "--cold", "--keys=2000", "--lookups=50", "--json")
	require.Contains(t, report, `"cold": true`)
	require.NotContains(t, report, `"cold": false`)
	require.Contains(t, report, `"changed": 0`)
}
