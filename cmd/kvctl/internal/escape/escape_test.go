package escape

import (
	"strings"
	"testing"
	"unicode"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
)

func FuzzPrintedKeysCanBeTypedIn(f *testing.F) {
	for _, key := range []string{"", "plain é", `\x41\`, "\x00\xff\t\n", "\u202e\ufeff\ufffd\xe2\x80", "0x"} {
		f.Add([]byte(key))
	}
	f.Fuzz(func(t *testing.T, key []byte) {
		for _, n := range []Notation{{escaped: true}, {Hex: true}} {
			text := n.Format(key)
			require.True(t, utf8.ValidString(text) && !strings.ContainsFunc(text, unicode.IsControl), "%q", text)
			back, err := n.Parse(text)
			require.NoError(t, err)
			require.Equal(t, string(key), string(back))
		}
	})
}
