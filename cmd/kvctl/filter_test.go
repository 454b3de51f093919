package main

import (
	"bufio"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
)

// onFilterFile runs a filter command on a file with those bytes, which goes after the command's name.
func onFilterFile(t *testing.T, data []byte, command string, args ...string) (status int, stdout, stderr string) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "keys.filter")
	require.NoError(t, os.WriteFile(path, data, 0o666))
	messages, err := os.Create(path + ".err")
	require.NoError(t, err)
	defer messages.Close()

	var out strings.Builder
	con := &console.Console{Out: bufio.NewWriter(&out), Err: messages}
	root := newRoot(con)
	root.SetArgs(append([]string{"filter", command, path}, args...))
	status = finish(con, root.ExecuteContext(t.Context()))
	require.NoError(t, con.Out.Flush())
	said, err := io.ReadAll(io.NewSectionReader(messages, 0, 1<<20))
	require.NoError(t, err)
	return status, out.String(), string(said)
}

func TestDamagedFilterFilesGiveNoAnswer(t *testing.T) {
	filter, err := bloom.New(100, 0.01)
	require.NoError(t, err)
	whole, err := filter.MarshalBinary()
	require.NoError(t, err)
	flipped := slices.Clone(whole)
	flipped[len(flipped)-10] ^= 1

	for name, data := range map[string][]byte{
		"flipped": flipped, "cut": whole[:len(whole)-1], "empty": nil, "two joined": slices.Concat(whole, whole),
	} {
		status, stdout, stderr := onFilterFile(t, data, "check", "key")
		require.Equal(t, exit.Damaged, status, name)
		require.Empty(t, stdout, name)
		require.Contains(t, stderr, "keys.filter: bloom: damaged filter", name)
	}
}

func TestOtherKindsOfFilterAreReadButNotMerged(t *testing.T) {
	cuckoo, err := bloom.NewCuckoo(100, 0.01)
	require.NoError(t, err)
	require.NoError(t, cuckoo.Add([]byte("key")))
	data, err := cuckoo.MarshalBinary()
	require.NoError(t, err)

	status, stdout, _ := onFilterFile(t, data, "check", "key", "other")
	require.Equal(t, exit.NotFound, status)
	require.Equal(t, "maybe\tkey\nno\tother\n", stdout)
	_, stdout, _ = onFilterFile(t, data, "info")
	require.Regexp(t, `(?m)^Keys +1$`, stdout)
	status, _, stderr := onFilterFile(t, data, "merge", "--output", "-")
	require.Equal(t, exit.Failed, status)
	require.Contains(t, stderr, "is a cuckoo filter")
}
