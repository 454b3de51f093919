package secretfile_test

import (
	"bytes"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tamisdb/tamis/internal/secretfile"
)

var first, second = strings.Repeat("ab", 32), strings.Repeat("0c", 32)

func keysIn(t *testing.T, text string) ([][]byte, error) {
	name := filepath.Join(t.TempDir(), "secret")
	require.NoError(t, os.WriteFile(name, []byte(text), 0o600))
	return secretfile.Keys(name, true)
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(first + "\r\n" + second + "\r\n")
	require.NoError(t, err)
	for _, text := range []string{
		first + "\n" + second,
		first + "\r" + second,
		"\ufeff" + first + "\r\n\ufeff" + second + "\r\n\x1a",
		"# the new key\n\n  " + strings.ToUpper(first) + " \n" + second + "\t# until May\n",
		utf16,
	} {
		keys, err := keysIn(t, text)
		require.NoError(t, err)
		require.Equal(t, [][]byte{bytes.Repeat([]byte{0xab}, 32), bytes.Repeat([]byte{0x0c}, 32)}, keys)
	}
}

func TestNoErrorShowsAKey(t *testing.T) {
	t.Setenv(secretfile.Variable, "")
	for text, says := range map[string]string{
		"":                                 "holds no key",
		first + "\n" + second[1:]:          "line 2",
		first + " " + second:               "line 1",
		strings.Repeat(first+"\n", 10_000): "something else",
	} {
		_, err := keysIn(t, text)
		require.ErrorContains(t, err, says)
		require.NotContains(t, err.Error(), first[:8])
		require.NotContains(t, err.Error(), second[:8])
	}
	for _, name := range []string{first, first + "\n" + second, "# new\n" + first, first[:40]} {
		_, err := secretfile.Keys(name, true)
		require.ErrorContains(t, err, "not the key itself")
		require.NotContains(t, err.Error(), first[:8])
	}
	_, err := secretfile.Keys("", true)
	require.ErrorContains(t, err, "empty")
	keys, err := secretfile.Keys("", false)
	require.NoError(t, err)
	require.Nil(t, keys)
}
