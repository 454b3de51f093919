package main

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestEveryRowHasATimeForEverySubject(t *testing.T) {
	var out strings.Builder
	require.NoError(t, run(&out, config{dir: t.TempDir(), keys: 100, rounds: 1, duration: 5 * time.Millisecond}))
	rows := strings.Split(strings.TrimSpace(out.String()), "\n")[2:]
	require.Len(t, rows, 2*len(loads))
	for _, row := range rows {
		require.Regexp(t, `writers? \|`+strings.Repeat(` [1-9]\d* \|`, len(subjects))+"$", row)
	}
}

type stuck struct{ store }

func (stuck) add([]byte) (int64, error) { return 1, nil }

func TestALostAdditionIsAnError(t *testing.T) {
	require.ErrorContains(t, increment(stuck{}, make([]atomic.Int64, 1), 0, new(atomic.Bool)), "a count is 1")
}
