package measure

import (
	"bufio"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
)

func TestDemoReadsTextAsPeopleSaveIt(t *testing.T) {
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String("é\r\n\r\nb\r\n")
	require.NoError(t, err)
	for _, text := range []string{"é\n\nb\n", "é\n\nb", "\ufeffé\r\n\r\nb\r\n", "é\r\rb\r", utf16} {
		var lines []string
		require.NoError(t, eachLine(iotest.OneByteReader(strings.NewReader(text)), func(line []byte) error {
			lines = append(lines, string(line))
			return nil
		}))
		require.Equal(t, []string{"é", "", "b"}, lines, "%q", text)

		path := filepath.Join(t.TempDir(), "text")
		require.NoError(t, os.WriteFile(path, []byte(text), 0o666))
		_, err := userSource(t.Context(), path)
		require.NoError(t, err, "%q", text)
	}
}

func TestDemoShowsSavedReadsAndLeavesNothing(t *testing.T) {
	var text, out strings.Builder
	for i := range 400 {
		fmt.Fprintln(&text, strings.Repeat(strconv.Itoa(i*i*i), 30))
	}
	path, temporary := filepath.Join(t.TempDir(), "text"), t.TempDir()
	require.NoError(t, os.WriteFile(path, []byte(text.String()), 0o666))
	t.Setenv("TMPDIR", temporary)
	t.Setenv("TMP", temporary)

	source, err := userSource(t.Context(), path)
	require.NoError(t, err)
	con := &console.Console{Out: bufio.NewWriter(&out), Err: os.Stderr}
	require.NoError(t, runDemo(t.Context(), con, source))
	require.NoError(t, con.Out.Flush())

	require.Contains(t, out.String(), "Stored 400 lines")
	reads := func(row string) int {
		match := regexp.MustCompile(`(?m)^` + row + ` +([\d,]+)`).FindStringSubmatch(out.String())
		require.NotNil(t, match, out.String())
		n, err := strconv.Atoi(strings.ReplaceAll(match[1], ",", ""))
		require.NoError(t, err)
		return n
	}
	require.Greater(t, reads("no filters"), 50*reads(".* of filters"))
	left, err := os.ReadDir(temporary)
	require.NoError(t, err)
	require.Empty(t, left)
}

func TestDemoWithoutGoSaysWhatToPass(t *testing.T) {
	t.Setenv("PATH", t.TempDir())
	_, err := goSource(t.Context())
	require.ErrorContains(t, err, "kvctl demo SOURCE")
}
