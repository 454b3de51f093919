package rows

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKeysOfSeveralParts(t *testing.T) {
	for _, tc := range []struct {
		format          Format
		key, text, want string
	}{
		{CSV, "b,a", "a,b,v\n1,2,x\n", "2:1=x"},
		{CSV, "A, b", "a;b;v\n10:30;2:;x\n", "10:30:2:=x"},
		{CSV, "a,b", "a,b,\"a,b\",v\n1,2,3,x\n", "3=x"},
		{JSONL, "a,u.id", `{"a":1.50,"U":{"id":"007"},"v":"x"}`, "1.50:007=x"},
		{JSONL, "a,b", `{"a":1,"b":2,"a,b":3,"v":"x"}`, "3=x"},
		{JSONL, "u.id", `{"u":{"id":1},"u.id":2,"v":"x"}`, "2=x"},
		{JSONL, "a.b.c.d", `{"a.b":{"c":{"d":1}},"v":"x"}`, "1=x"},
	} {
		assert.Equal(t, result{rows: []string{tc.want}}, read(tc.text, Options{Format: tc.format, Key: tc.key, Value: "v"}), tc.text)
	}
}

func TestAMissingPartIsNamed(t *testing.T) {
	for _, tc := range []struct {
		format          Format
		key, text, want string
	}{
		{CSV, "a,c", "a,b\n1,2\n", `no column is named "c"`},
		{CSV, "a,b", "a,b\n1,\n", `"b", is empty`},
		{JSONL, "u.id", `{"u":{"name":1}}`, `in "u": no field is named "id"`},
		{JSONL, "u.id", `{"u":7}`, `no field is named "u.id"`},
		{JSONL, "a,b", `{"a":1,"b":null}`, `"b", is null`},
	} {
		got := read(tc.text, Options{Format: tc.format, Key: tc.key})
		assert.Contains(t, fmt.Sprint(got.err, got.bad), tc.want)
	}
}

func TestDifferentPartsNeverShareAKeyInSilence(t *testing.T) {
	texts := []string{"a", ":", "a:", ":a", "::", "aa", "a:a"}
	for _, separator := range []string{":", "::", "a:a", ""} {
		seen := map[string][][]byte{}
		for i := range len(texts) * len(texts) * len(texts) {
			n := len(texts)
			parts := [][]byte{[]byte(texts[i%n]), []byte(texts[i/n%n]), []byte(texts[i/n/n])}
			joiner := newKeyJoiner(&Options{KeySeparator: []byte(separator)})
			key, err := joiner.join(parts, 1)
			require.NoError(t, err)
			if other, clash := seen[string(key)]; clash {
				_, err = joiner.join(other, 2)
				require.ErrorIs(t, err, errAmbiguousKey, "%q and %q, with %q", parts, other, separator)
			}
			seen[string(key)] = parts
		}
	}
}

func TestOnePartMayHoldTheSeparatorFreely(t *testing.T) {
	opts := Options{Format: CSV, Key: "dir,name", Value: "v", KeySeparator: []byte("/")}
	got := read("dir,name,v\na,x,1\na/b,y,2\n", opts)
	assert.Equal(t, result{rows: []string{"a/x=1", "a/b/y=2"}}, got)
	got = read("dir,name,v\na,x,1\na/b,y,2\na,b/y,3\n", opts)
	assert.ErrorIs(t, got.err, errAmbiguousKey)
}

func TestASeparatorThatJoinsNothingIsNoted(t *testing.T) {
	got := read("a,b,\"a,b\"\n1,2,3\n", Options{Format: CSV, Key: "a,b", KeySeparator: []byte("/")})
	assert.Contains(t, fmt.Sprint(got.notes), "--key-separator")
}

func TestNamedColumnsReadAsAHeaderDoes(t *testing.T) {
	for _, names := range []string{"name,key", "value,Key", "key,value"} {
		want := read(names+"\na,b\n", Options{Format: CSV})
		got := read("a,b\n", Options{Format: CSV, NoHeader: true, Columns: strings.Split(names, ",")})
		assert.Equal(t, want, got, names)
	}
	got := read("a,b\n", Options{Format: CSV, NoHeader: true, Columns: []string{"value", "unit"}})
	assert.Equal(t, result{rows: []string{`a={"value":"a","unit":"b"}`}}, got)
}

func TestSpacesAroundAJSONKey(t *testing.T) {
	for _, key := range []string{"key", ""} {
		opts := Options{Format: JSONL, Key: key}
		text := `{"key":"\ta ","value":"1"}`
		assert.Contains(t, fmt.Sprint(read(text, opts).notes), "--trim")
		opts.Trim = true
		got := read(text, opts)
		assert.Empty(t, got.notes)
		assert.Regexp(t, `^\[a=`, fmt.Sprint(got.rows))
	}
	got := read(`{"id":" "}`, Options{Format: JSONL, Key: "id", Trim: true})
	assert.Contains(t, fmt.Sprint(got.bad), "must be text or a number")
}
