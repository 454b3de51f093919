package main

import (
	"context"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func tinyConfig(t *testing.T) config {
	const brief = 5 * time.Millisecond
	return config{
		dir: t.TempDir(), tables: allTables, rounds: 1,
		duration: brief, pace: time.Millisecond, historyEntries: 1000,
		warmUp: brief, busy: brief, keys: 1000, fewKeys: 10,
	}
}

func TestEveryTableHasItsRows(t *testing.T) {
	endsWithFigure := regexp.MustCompile(`(?m)\| \d[\d.]* \|$`)
	for table, rows := range map[string]int{"rate": 4, "lag": 6, "history": 2, "cost": 16} {
		t.Run(table, func(t *testing.T) {
			c := tinyConfig(t)
			c.tables = table
			var out strings.Builder
			require.NoError(t, run(&out, c))
			require.Len(t, endsWithFigure.FindAllString(out.String(), -1), rows, out.String())
		})
	}
}

func TestBadFlagsAreErrors(t *testing.T) {
	c := tinyConfig(t)
	c.tables = "rate,speed"
	require.ErrorContains(t, run(new(strings.Builder), c), `"speed"`)
	c = tinyConfig(t)
	c.rounds = 0
	require.ErrorContains(t, run(new(strings.Builder), c), "above 0")
}

// A faulty store hands the workload's first entry to fault, in place of the listener.
type faulty struct {
	store
	fault func(deliver func(key, value []byte), key, value []byte)
}

func (f faulty) listen(ctx context.Context, deliver func(key, value []byte)) error {
	first := string(shape.AppendKey(nil, 0))
	return f.store.listen(ctx, func(key, value []byte) {
		if string(key) == first {
			f.fault(deliver, key, value)
			return
		}
		deliver(key, value)
	})
}

func TestAWrongDeliveryIsAnError(t *testing.T) {
	var other entry
	other.set(99, 0)
	for _, tc := range []struct {
		name, want string
		fault      func(deliver func(key, value []byte), key, value []byte)
	}{
		{"lost", "and 9 delivered", func(func(_, _ []byte), []byte, []byte) {}},
		{"cut", "are not those", func(deliver func(_, _ []byte), key, value []byte) { deliver(key, value[1:]) }},
		{"replaced", "are not those", func(deliver func(_, _ []byte), _, _ []byte) { deliver(other.key, other.value) }},
	} {
		t.Run(tc.name, func(t *testing.T) {
			st, err := openTamis(t.TempDir(), false)
			require.NoError(t, err)
			defer st.close()
			w := newWriter(faulty{st, tc.fault}, newKeys, 10)
			_, err = whileListening(w, nil, w.commit)
			require.ErrorContains(t, err, tc.want)
		})
	}
}
