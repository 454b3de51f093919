package rows

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestJSONDocumentsReadAsTheirObjects(t *testing.T) {
	for text, array := range map[string]string{
		`[{"id":1,"s":"é ]"},{"id":2.0}]` + "\n":                                "",
		"[\n {\n  \"id\": 1,\n  \"s\": \"é ]\"\n },\n {\"id\": 2.0}\n]\n":       "",
		"{\n \"id\": 1,\n \"s\": \"é ]\"\n}\n{\n \"id\": 2.0\n}\n":              "",
		`[{"id":1,"s":"é ]"}][]` + "\n" + `[{"id":2.0}]` + "\n":                 "",
		`{"a":[{}],"rows":[{"id":1,"s":"é ]"},{"id":2.0}],"z":{}}` + "\n":       "rows",
		`{"rows":[{"id":1,"s":"é ]"}]}` + "\n" + `{"rows":[{"id":2.0}]}` + "\n": "rows",
	} {
		for name, save := range savings {
			got := readAll(iotest.OneByteReader(strings.NewReader(save(text))), Options{Format: JSONL, Key: "id", Array: array})
			assert.Equal(t, result{rows: []string{`1={"id":1,"s":"é ]"}`, `2.0={"id":2.0}`}}, got, "%s, %q", name, text)
		}
	}
}

func TestTheArrayIsNamedAsAKeyIs(t *testing.T) {
	for _, tc := range []struct{ text, array string }{
		{`{"Line_Items":[{"id":1}]}`, "line items"},
		{`{"rows":[{"id":2}],"Data":{"n":1,"rows":[{"id":1}],"z":[]},"z":1}`, "data.rows"},
		{`{"a":[{"b":[{"id":2}]}],"A":7,"a.b":[{"id":1}]}`, "a.b"},
		{`{"a.b":{"c":{"d":[{"id":1}]}}}`, "a.b.c.d"},
		{`{"Rows":{"rows":[{"id":2}]},"rows":[{"id":1}]}`, "rows"},
		{`[{"id":2,"rows":[{"id":1}]},{"id":3,"rows":[]}]`, "rows"},
	} {
		got := read(tc.text, Options{Format: JSONL, Key: "id", Value: "id", Array: tc.array})
		assert.Equal(t, result{rows: []string{"1=1"}}, got, tc.text)
	}
	got := read(`{"data":{"rows":[{"id":1}]}}`, Options{Format: JSONL, Key: "id"})
	assert.Contains(t, strings.Join(got.bad, "|"), `"data.rows", name it with --array`)
}

func TestFaultsOfAJSONDocument(t *testing.T) {
	for _, tc := range []struct{ text, array, cause string }{
		{"[{\"id\":1},\n{\"id\"", "", "line 2: the JSON is cut short"},
		{`[{"id":1}`, "", "cut short"},
		{`[{"id":1},`, "", "cut short"},
		{`[{"id":1},]`, "", "not JSON"},
		{`[{"id":1}{"id":2}]`, "", "not JSON"},
		{`[{"id":1}]]`, "", "not JSON"},
		{`{"rows":[{"id":1}]`, "rows", "cut short"},
		{`{"rows":7}`, "rows", "not an array"},
		{`{"data":[]}`, "rows", `no field named "rows"`},
		{`{"data":{"items":[]}}`, "data.rows", `no field named "data.rows"`},
		{`{"Rows":[],"rows":[]}`, "rows", `both "Rows" and "rows"`},
		{`[7]`, "rows", "not an object"},
	} {
		assert.ErrorContains(t, read(tc.text, Options{Format: JSONL, Key: "id", Array: tc.array}).err, tc.cause, tc.text)
	}
}

func TestABadElementSpoilsNoOther(t *testing.T) {
	got := read("[{\"id\":1},\n7,\n{\n\"x\":1},\n{\"id\":\"\xff\"},{\"id\":2}]", Options{Format: JSONL, Key: "id", Value: "id"})
	require.Equal(t, []string{"1=1", "2=2"}, got.rows)
	require.Regexp(t, `^line 2: a row must be .*\|line 3: no field .*\|line 5: this is not UTF-8`, strings.Join(got.bad, "|"))
}

func TestAnArrayYieldsRowsBeforeItEnds(t *testing.T) {
	start := strings.NewReader("[" + strings.Repeat(`{"id":1},`, bufferBytes/4))
	got := readAll(io.MultiReader(start, iotest.ErrReader(assert.AnError)), Options{Format: JSONL, Key: "id"})
	require.Len(t, got.rows, bufferBytes/4)
	require.ErrorIs(t, got.err, assert.AnError)
}
