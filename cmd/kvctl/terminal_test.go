package main

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
)

// onTerminal runs a command as if all its output went to a terminal, and returns what that would get.
func onTerminal(t *testing.T, args ...string) string {
	screen, err := os.Create(filepath.Join(t.TempDir(), "screen"))
	require.NoError(t, err)
	defer screen.Close()
	con := console.New(os.Stdin, screen, screen)
	con.OutTerminal, con.ErrTerminal = true, true
	root := newRoot(con)
	root.SetArgs(args)
	finish(con, root.ExecuteContext(t.Context()))
	require.NoError(t, con.Out.Flush())
	text, err := os.ReadFile(screen.Name())
	require.NoError(t, err)
	return string(text)
}

func TestStoredBytesNeverReachATerminalAsControlCodes(t *testing.T) {
	t.Setenv("NO_COLOR", "1")
	const key, shown = "k\x1b[2J\u009b\x9b\a\x7f\u202e", `x1b[2J`
	db, dir := openTestStore(t, nil)
	require.NoError(t, db.Put([]byte(key), []byte(key)))
	require.NoError(t, db.Flush())
	tables, err := filepath.Glob(filepath.Join(dir, "*.sst"))
	require.NoError(t, err)
	for _, args := range [][]string{
		{"scan", dir}, {"export", dir, "--format=csv"}, {"get", dir, key + "absent"},
		{"explain", dir, key}, {"explain", dir, key, "--json"},
		{"inspect", tables[0]}, {"inspect", tables[0], "--json"},
		{"inspect", filepath.Join(dir, "MANIFEST")}, {"inspect", filepath.Join(dir, "MANIFEST"), "--json"},
	} {
		text := onTerminal(t, args...)
		assert.Contains(t, text, shown, args)
		assert.True(t, utf8.ValidString(text), args)
		assert.False(t, strings.ContainsFunc(text, func(r rune) bool {
			return unicode.In(r, unicode.Cc, unicode.Bidi_Control) && !strings.ContainsRune("\t\n\r", r)
		}), "%q: %q", args, text)
	}
}

func TestWhatOnlyATerminalGets(t *testing.T) {
	t.Setenv("TERM", "xterm")
	t.Setenv("NO_COLOR", "")
	db, dir := openTestStore(t, nil)
	require.NoError(t, db.Put([]byte("k"), []byte("v")))
	require.Equal(t, "v\n", onTerminal(t, "get", dir, "k"))
	require.Contains(t, onTerminal(t, "backup", dir, "-"), "a backup is not text")
	require.Contains(t, onTerminal(t, "explain", dir, "k"), "\x1b[32mfound")
	require.NotContains(t, output(t, "explain", dir, "k"), "\x1b")
	t.Setenv("NO_COLOR", "1")
	require.NotContains(t, onTerminal(t, "explain", dir, "k"), "\x1b")
}

func TestExplainShowsAFalsePositive(t *testing.T) {
	db, dir := openTestStore(t, &tamis.Options{Filter: tamis.FilterOptions{BitsPerKey: 1, Policy: tamis.FilterUniform}})
	require.NoError(t, writeGeneration(db, 1))
	require.NoError(t, db.Flush())
	var ways strings.Builder
	for _, letter := range "abcdefghijklmnopqrst" {
		ways.WriteString(onTerminal(t, "explain", dir, "k100"+string(letter)))
	}
	require.Contains(t, ways.String(), "false positive")
	require.NotContains(t, ways.String(), "has a value")
}
