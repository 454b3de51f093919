// Package secretfile reads the keys that the commands take from a file.
package secretfile

import (
	"cmp"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/internal/seal"
)

const (
	// Flag names the file. Without it, Variable does.
	Flag     = "secret-file"
	Variable = "TAMIS_SECRET_FILE"
	// Usage describes the flag.
	Usage = "the `FILE` with the keys of an encrypted store (default: $" + Variable + ")"

	maxBytes = 64 << 10
)

var lineEnd = regexp.MustCompile(`\r\n?|\n`)

// partOfKey finds text that no error may quote.
var partOfKey = regexp.MustCompile(`[[:xdigit:]]{32}`)

// Name returns the file that the flag or else the environment names, or "".
func Name(flag string) string { return cmp.Or(flag, os.Getenv(Variable)) }

// Keyring returns the keys in that file, or nil if none is named. No error shows a key.
func Keyring(flag string, given bool) (*tamis.Keyring, error) {
	keys, err := Keys(flag, given)
	if err != nil || keys == nil {
		return nil, err
	}
	return tamis.NewKeyring(keys...)
}

// Keys is Keyring, with the keys as bytes.
func Keys(flag string, given bool) ([][]byte, error) {
	name := Name(flag)
	switch {
	case given && flag == "": // an unset variable in a script must not make a plain store
		return nil, errors.New("--" + Flag + " is empty")
	case name == "":
		return nil, nil
	}
	file, err := os.Open(name)
	switch {
	case err != nil && partOfKey.MatchString(name):
		return nil, errors.New("the secret file cannot be opened: --" + Flag + " and " + Variable + " take the name of a file, not the key itself")
	case err != nil:
		return nil, fmt.Errorf("read the secret file: %w", err)
	}
	defer file.Close()
	keys, err := parse(file)
	if err != nil {
		return nil, fmt.Errorf("the secret file %s: %w", name, err)
	}
	return keys, nil
}

// parse takes a key on each line. It passes over empty lines, and what follows a #.
func parse(r io.Reader) (keys [][]byte, err error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), maxBytes))
	switch {
	case err != nil:
		return nil, err
	case len(data) == maxBytes:
		return nil, fmt.Errorf("it has %d KiB or more, so it is something else", maxBytes>>10)
	}
	for i, line := range lineEnd.Split(string(data), -1) {
		text, _, _ := strings.Cut(line, "#")
		text = strings.TrimFunc(text, func(r rune) bool { return r <= ' ' || r == '\u00a0' || r == '\ufeff' })
		key, ok := parseKey(text)
		switch {
		case ok:
			keys = append(keys, key)
		case text != "":
			return nil, fmt.Errorf("line %d is not a key of %d hexadecimal digits, as kvctl secret prints", i+1, 2*seal.KeyBytes)
		}
	}
	if len(keys) == 0 {
		return nil, errors.New("it holds no key; kvctl secret prints one")
	}
	return keys, nil
}

func parseKey(text string) ([]byte, bool) {
	key, err := hex.DecodeString(text)
	return key, err == nil && len(key) == seal.KeyBytes
}
