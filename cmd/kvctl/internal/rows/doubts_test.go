package rows

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAFileWithTwoReadingsIsNoted(t *testing.T) {
	csv, tsv := Options{Format: CSV, Key: "k", Value: "v"}, Options{Format: TSV, Key: "k", Value: "v"}
	list, bare := Options{Format: Lines}, Options{Format: CSV, NoHeader: true, Key: "1", Value: "2"}
	for _, tc := range []struct {
		opts       Options
		text, want string // "": no note
	}{
		{tsv, "k\tv\n1\t\"a\n2\tb\n\n3\tc\"\n", "--quotes none"},
		{csv, "k,v\n1,\"a\n2,b\"\n", "--quotes none"},
		{tsv, "k\tv\n1\t\"Heroes\"\n", "--quotes none"},
		{csv, "k\tv\n1\t\"Heroes\"\n", "--quotes none"},
		{tsv, "\"k\"\t\"v\"\n1\t\"Heroes\"\n", ""},
		{tsv, "k\tv\n1\t\"5\"\" disk\"\n", ""},
		{csv, "k,v\n1,\"Heroes\"\n2,\"a\nb\"\n", ""},
		{csv, "k,v\n1 ,a\n2\u00a0,b\n", "in 2 lines, first in line 2: \"1 \". To drop them, give --trim"},
		{csv, "k,v\n1,a \n", ""},
		{csv, "k,v\n#1,a\n2,b\n", "--comment"},
		{csv, "k,v\n#fff,a\n#000,b\n", ""},
		{csv, "k,v\n1\n", "--pad"},
		{csv, "k,v\n1,a\n2", "may be cut short"},
		{bare, "0041;A\n", "if ';' sets its columns apart"},
		{bare, "1;2,5\n", "if ';' sets the columns apart"},
		{bare, "1,a,b;c\n", ""},
		{bare, "1, a\n", "--trim"},
		{list, "a \nb\n", "--trim"},
		{list, "# users\na\n", "--comment"},
		{list, "Title\nid;name\n1;Ada\n", "looks like a table"},
		{list, "a\nb\nDoe, Jane\n", ""},
		{list, "[\n1\n]\n", "looks like JSON"},
		{list, "{6B29FC40-CA47}\n[::1]\n", ""},
		{Options{Format: LDB}, "\n", "empty or cut"},
		{Options{Format: LDB}, "Keys in range: 0\n", ""},
		{Options{Format: JSONL, Key: "key", Value: "value"}, `{"key":"a","value":"1","expires":"2030-01-01T00:00:00Z"}`, "neither --key nor --value"},
		{Options{Format: JSONL, Key: "id"}, `{"id":1,"x":NaN}`, "line 1: NaN is not JSON"},
		{Options{Format: JSONL, Key: "id"}, "[{\"id\":1},\n{\"x\":-Infinity}]", "line 2: Infinity is not JSON"},
	} {
		got := read(tc.text, tc.opts)
		if tc.want == "" {
			assert.Equal(t, result{rows: got.rows}, got, "%q", tc.text)
		}
		assert.Contains(t, fmt.Sprint(got.err, got.bad, got.notes), tc.want, "%q", tc.text)
	}
}

func TestCommentsArePassedOverOnlyBetweenRows(t *testing.T) {
	got := read("// k,v,\"x\nk,v\n// \xff\n1,\"a\n// b\"\n", Options{Format: CSV, Key: "k", Value: "v", Comment: "//"})
	assert.Equal(t, result{rows: []string{"1=a\n// b"}}, got)
	got = read("// users\n[{\"k\":1}]", Options{Format: JSONL, Key: "k", Comment: "//"})
	assert.Equal(t, result{rows: []string{`1={"k":1}`}}, got)
}
