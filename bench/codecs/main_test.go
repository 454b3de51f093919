package main

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestEveryStoreGivesARowForEveryKindOfRecord(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, config{dir: t.TempDir(), sourceBytes: 50 << 10, rounds: 1, gets: 20}))
	for _, set := range recordSets {
		for _, s := range subjects {
			require.Regexp(t, `(?m)^\| `+set.name+` \| `+s.name+` \| 0\.0[1-9] \| \d+ \| \d+ \|`, out.String())
		}
	}
}
