// Package escape turns keys and values into text that is safe on a terminal, and back.
package escape

import (
	"encoding/hex"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/spf13/cobra"
)

// Notation is how keys and values are typed and printed.
type Notation struct{ Hex, escaped bool }

// Flags gives a command --escaped and --hex.
func Flags(cmd *cobra.Command) *Notation {
	var n Notation
	cmd.Flags().BoolVar(&n.escaped, "escaped", false, `read \xNN in keys and values as one byte, as scan prints it`)
	cmd.Flags().BoolVar(&n.Hex, "hex", false, "read and print keys and values in hexadecimal")
	cmd.MarkFlagsMutuallyExclusive("escaped", "hex")
	return &n
}

// Parse returns the bytes that the user means by text.
func (n Notation) Parse(text string) ([]byte, error) {
	switch {
	case n.Hex:
		b, err := hex.DecodeString(strings.TrimPrefix(text, "0x"))
		if err != nil {
			return nil, fmt.Errorf("--hex: %.40q is not pairs of hexadecimal digits", text)
		}
		return b, nil
	case n.escaped:
		return unescape(text)
	}
	return []byte(text), nil
}

// Append appends b in a form that is safe on a terminal, and that --hex or --escaped reads back.
func (n Notation) Append(dst, b []byte) []byte {
	if n.Hex {
		return hex.AppendEncode(dst, b)
	}
	return appendEscaped(dst, b, `\`, "")
}

// Format is Append to a new string.
func (n Notation) Format(b []byte) string { return string(n.Append(nil, b)) }

// Literal reports whether text stands for its own bytes.
func (n Notation) Literal() bool { return n == Notation{} }

// Quote is Format for a message, which cuts a long key short.
func (n Notation) Quote(b []byte) string {
	const most = 100
	if len(b) > most {
		return `"` + n.Format(b[:most]) + `"...`
	}
	return `"` + n.Format(b) + `"`
}

// Hint ends the message for a key that is absent, if text looks as if scan had printed it.
func (n Notation) Hint(text string) string {
	if _, err := unescape(text); err == nil && n.Literal() && strings.Contains(text, `\`) {
		return `; to read \xNN as one byte, give --escaped`
	}
	return ""
}

// Text is Format in the default notation.
func Text(b []byte) string { return Notation{}.Format(b) }

// Quote is that of the default notation.
func Quote(b []byte) string { return Notation{}.Quote(b) }

// Harmless escapes the control codes in a message, which may quote stored bytes or a file's name.
func Harmless(message string) string { return string(appendEscaped(nil, []byte(message), "", "\n\t")) }

// appendEscaped writes invalid UTF-8, controls and the characters of also as
// \xNN, except for those of spared.
func appendEscaped(dst, b []byte, also, spared string) []byte {
	const digits = "0123456789abcdef"
	for len(b) > 0 {
		run := 0
		for run < len(b) && ' ' <= b[run] && b[run] <= '~' && b[run] != '\\' {
			run++
		}
		if dst, b = append(dst, b[:run]...), b[run:]; len(b) == 0 {
			break
		}
		r, size := utf8.DecodeRune(b)
		invalid := r == utf8.RuneError && size == 1
		if invalid || strings.ContainsRune(also, r) || isControl(r) && !strings.ContainsRune(spared, r) {
			for _, c := range b[:size] {
				dst = append(dst, '\\', 'x', digits[c>>4], digits[c&15])
			}
		} else {
			dst = append(dst, b[:size]...)
		}
		b = b[size:]
	}
	return dst
}

// isControl includes the invisible characters that break or reorder a line, and the byte-order mark.
func isControl(r rune) bool {
	return unicode.IsControl(r) || r == '\ufeff' || r >= '\u061c' && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

func unescape(text string) ([]byte, error) {
	b := make([]byte, 0, len(text))
	for {
		before, after, found := strings.Cut(text, `\`)
		if b = append(b, before...); !found {
			return b, nil
		}
		var err error
		if len(after) >= 3 && after[0] == 'x' {
			if b, err = hex.AppendDecode(b, []byte(after[1:3])); err == nil {
				text = after[3:]
				continue
			}
		}
		return nil, fmt.Errorf(`--escaped: "\%.3s" is not of the form \xNN; a backslash is \x5c`, after)
	}
}
