package rows

import (
	"bytes"
	"compress/gzip"
	"errors"
	"fmt"
	"io"
	"runtime"
	"slices"
	"strings"
	"testing"
	"testing/iotest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/tamisdb/tamis/internal/batch"
)

// result is what came of a file: its rows as key=value, and what was said of it.
type result struct {
	rows, notes, bad []string
	err              error
}

func readAll(r io.Reader, opts Options) (got result) {
	opts.Note = func(format string, args ...any) { got.notes = append(got.notes, fmt.Sprintf(format, args...)) }
	reader, err := NewReader(r, opts)
	for err == nil {
		var row Row
		if row, err = reader.Next(); err == nil {
			got.rows = append(got.rows, string(row.Key)+"="+string(row.Value))
		} else if IsBadRow(err) {
			got.bad, err = append(got.bad, err.Error()), nil
		}
	}
	if reader != nil {
		reader.Summarize()
	}
	if !errors.Is(err, io.EOF) {
		got.err = err
	}
	return got
}

func read(text string, opts Options) result { return readAll(strings.NewReader(text), opts) }

func encoded(e encoding.Encoding) func(string) string {
	return func(text string) string {
		out, err := e.NewEncoder().String(text)
		if err != nil {
			panic(err)
		}
		return out
	}
}

func zipped(text string) string {
	var out bytes.Buffer
	w := gzip.NewWriter(&out)
	_, _ = w.Write([]byte(text)) // a bytes.Buffer never fails
	_ = w.Close()
	return out.String()
}

func replacing(pairs ...string) func(string) string { return strings.NewReplacer(pairs...).Replace }

func above(title string) func(string) string { return func(text string) string { return title + text } }

var (
	utf16LE = encoded(unicode.UTF16(unicode.LittleEndian, unicode.UseBOM))
	crlf    = replacing("\n", "\r\n")
)

// savings are the ways in which a file of any format may be saved.
var savings = map[string]func(string) string{
	"clean":                func(text string) string { return text },
	"byte-order mark":      above(byteOrderMark),
	"UTF-16LE":             utf16LE,
	"UTF-16BE":             encoded(unicode.UTF16(unicode.BigEndian, unicode.UseBOM)),
	"CRLF":                 crlf,
	"CRLF converted twice": func(text string) string { return crlf(crlf(text)) },
	"CR":                   replacing("\n", "\r"),
	"no final newline":     func(text string) string { return strings.TrimSuffix(text, "\n") },
	"blank lines":          func(text string) string { return "\n" + text + "\n  \n\n" },
	"Ctrl-Z":               func(text string) string { return text + "\x1a" },
	"gzip":                 zipped,
	"gzip in two members":  func(text string) string { return zipped(text[:7]) + zipped(text[7:]) },
	"all at once":          func(text string) string { return zipped(utf16LE(crlf(text))) },
}

const people = "id,full name,note\n007,Zoë,a\n12345678901234567890,\"two\nlines\",b\n1e3,\"say \"\"hi\"\"\",c\n"

var peopleRows = []string{"007=Zoë", "12345678901234567890=two\nlines", `1e3=say "hi"`}

func peopleOptions() Options { return Options{Format: CSV, Key: "id", Value: "full name"} }

func TestEveryFormatReadsAlikeHoweverItIsSaved(t *testing.T) {
	for _, file := range []struct {
		opts Options
		text string
		want []string
	}{
		{peopleOptions(), people, peopleRows},
		{Options{Format: TSV, Key: "id", Value: "full name"}, strings.ReplaceAll(people, ",", "\t"), peopleRows},
		{Options{Format: JSONL, Key: "id", Value: "v"}, `{"id":"007","v":"Zoë"}` + "\n" + `{"ID":12345678901234567890,"v":1.50}` + "\n", []string{"007=Zoë", "12345678901234567890=1.50"}},
		{Options{Format: JSONL, Key: "id"}, `{"id":1, "v":1.50}` + "\n" + `{"id":2}` + "\n", []string{`1={"id":1, "v":1.50}`, `2={"id":2}`}},
		{Options{Format: Lines}, "007\nZoë, \"x\"\n", []string{"007=", `Zoë, "x"=`}},
		{Options{Format: LDB}, "0x00ff ==> 0x\n0x ==> 0x0A\nKeys in range: 2\n", []string{"\x00\xff=", "=\n"}},
	} {
		for name, save := range savings {
			got := readAll(iotest.OneByteReader(strings.NewReader(save(file.text))), file.opts)
			assert.Equal(t, result{rows: file.want}, got, "%s, %s", file.opts.Format, name)
		}
	}
}

func TestTablesAsSpreadsheetsSaveThem(t *testing.T) {
	for name, tc := range map[string]struct {
		save func(string) string
		note string
	}{
		"semicolons":          {save: replacing(",", ";")},
		"tabs":                {save: replacing(",", "\t")},
		"bars":                {save: replacing(",", "|")},
		"empty rows":          {save: replacing(",a\n", ",a\n,,\n\n , , \n")},
		"header's case":       {save: replacing("id,full name", "ID,Full_Name")},
		"header's spaces":     {save: replacing("id,full name", " id , full name ")},
		"trailing separators": {save: replacing("note\n", "note,\n", ",a\n", ",a,\n")},
		"title":               {above("People\n\n"), "the header is on line 3"},
		"padded title":        {above("People,,\n,,\n"), "the header is on line 3"},
		"title that is a key": {above("ID\n"), "the header is on line 2"},
		"title with a quote":  {above("The 5\" list\n"), "the header is on line 2"},
		"sep line":            {func(text string) string { return "sep=;\n" + strings.ReplaceAll(text, ",", ";") }, "the header is on line 2"},
	} {
		got := read(tc.save(people), peopleOptions())
		assert.Equal(t, result{rows: peopleRows, notes: got.notes}, got, name)
		assert.Equal(t, tc.note == "", got.notes == nil, "%s: %q", name, got.notes)
		assert.Contains(t, strings.Join(got.notes, ""), tc.note, name)
	}
}

func TestAMessageNamesTheFlagThatMends(t *testing.T) {
	for _, tc := range []struct {
		text, flag string
		mend       func(*Options)
		want       string
	}{
		{encoded(charmap.Windows1252)("k,v\n1,Zoë\n"), "--encoding windows-1252", func(o *Options) { o.Encoding = "windows-1252" }, "1=Zoë"},
		{utf16LE("k,v\n1,Zoë\n")[2:], "--encoding utf-16le", func(o *Options) { o.Encoding = "utf-16le" }, "1=Zoë"},
		{"k,v\n1,a\x00\n", "--encoding binary", func(o *Options) { o.Encoding = Binary }, "1=a\x00"},
		{"k,v\n1,5\" disk\n", "--quotes lazy", func(o *Options) { o.Quotes = LazyQuotes }, `1=5" disk`},
		{"k,v\n1,\"Hi\" he said\n", "--quotes none", func(o *Options) { o.Quotes = NoQuotes }, `1="Hi" he said`},
		{"k, v\n1, a\n", "--trim", func(o *Options) { o.Trim = true }, "1=a"},
		{"k, v\n1 , \"a, b\"\n", "--trim", func(o *Options) { o.Trim = true }, "1=a, b"},
		{"k:v\n1:a\n", "--delimiter", func(o *Options) { o.Delimiter = ':' }, "1=a"},
		{"made,today,by\nk,v\n1,a\n", "--skip", func(o *Options) { o.Skip = 1 }, "1=a"},
		{"1,a\n", "--no-header", func(o *Options) { o.NoHeader, o.Key, o.Value = true, "1", "2" }, "1=a"},
	} {
		opts := Options{Format: CSV, Key: "k", Value: "v"}
		got := read(tc.text, opts)
		assert.Contains(t, fmt.Sprint(got.err, got.bad, got.notes), tc.flag, "%q", tc.text)
		tc.mend(&opts)
		assert.Equal(t, result{rows: []string{tc.want}}, read(tc.text, opts), "%q", tc.text)
	}
}

func TestWholeRowsAreJSONOfText(t *testing.T) {
	got := read("id, n ,,x\n007,1.0,\"<\"\"\\\n\",\n", Options{Format: CSV, Key: "id"})
	require.Equal(t, result{rows: []string{`007={"id":"007","n":"1.0","3":"<\"\\\n","x":""}`}}, got)
}

func TestABadRowNamesItsLineAndSpoilsNoOther(t *testing.T) {
	table, object := Options{Format: CSV, Key: "k", Value: "v", ShortRows: RefuseShort}, Options{Format: JSONL, Key: "k", Value: "v"}
	for _, tc := range []struct {
		opts       Options
		row, cause string
	}{
		{table, "1", "ends after 1 of 2 columns"},
		{table, "1,2,3", "has 3 cells for 2 columns"},
		{table, ",2", `"k", is empty`},
		{table, "k,v", "repeats the header"},
		{table, "1,\xff", "not UTF-8"},
		{table, strings.Repeat("k", batch.MaxKeyBytes+1) + ",2", "too large"},
		{object, `[{"k":1}]`, "one whole JSON object"},
		{object, `{"k":1,"v":2},`, "one whole JSON object"},
		{object, `{"v":2}`, `no field is named "k"`},
		{object, `{"k":null,"v":2}`, "must be text or a number"},
		{object, `{"k":"\ud800","v":2}`, "surrogate"},
		{Options{Format: JSONL}, `{"key":"a","value":"b","other":1}`, "--key"},
		{Options{Format: JSONL}, `{"key":"a","value_base64":"!"}`, "value_base64"},
		{Options{Format: JSONL}, `{"key":"a","value":"b","expires":"soon"}`, "expires"},
		{Options{Format: LDB}, "a ==> b", "ldb dump --hex"},
		{Options{Format: LDB}, "0x6 ==> 0x62", "pairs of hexadecimal digits"},
	} {
		start, good := "\n", "0x61 ==> 0x62\n"
		switch {
		case tc.opts.Format == CSV:
			start, good = "k,v\n", "a,b\n"
		case tc.opts.Key != "":
			good = `{"k":"a","v":"b"}` + "\n"
		case tc.opts.Format == JSONL:
			good = `{"key":"a","value":"b"}` + "\n"
		}
		got := read(start+good+"\n"+tc.row+"\n"+good, tc.opts)
		require.NoError(t, got.err, tc.cause)
		require.Equal(t, []string{"a=b", "a=b"}, got.rows, tc.cause)
		require.Len(t, got.bad, 1, tc.cause)
		require.Regexp(t, "^line 4: ", got.bad[0])
		require.Contains(t, got.bad[0], tc.cause)
	}
}

func TestFaultsThatEndTheReading(t *testing.T) {
	whole := zipped("key,value\n" + strings.Repeat("a,b\n", 10))
	for text, cause := range map[string]string{
		"key,value\na,\"b\nc,d\n":                                     "line 2: a cell starts with a quote",
		"key,value\na,\"b\n" + strings.Repeat("c,d\n", bufferBytes/2): "line 2: a cell starts with a quote",
		whole[:len(whole)-4]:                                          "cut short",
		whole[:len(whole)-8] + "12345678":                             "checksum",
		"PK\x03\x04...":                                               "save the sheet as CSV",
		"\x28\xb5\x2f\xfd\x00":                                        "zstd -dc",
		"\xfd7zXZ\x00":                                                "xz -dc",
		"BZh91AY&SY\x00":                                              "bzip2 -dc",
		"key,a,a\n1,2,3\n":                                            `two columns are named "a"`,
		"key,key\n1,2\n":                                              `2 columns are named "key"`,
	} {
		assert.ErrorContains(t, read(text, Options{Format: CSV}).err, cause)
	}
}

func TestAFailedReadYieldsNoPartOfARow(t *testing.T) {
	got := readAll(io.MultiReader(strings.NewReader("key,value\na,b\nc,cut"), iotest.ErrReader(assert.AnError)), Options{Format: CSV})
	require.Equal(t, []string{"a=b"}, got.rows)
	require.ErrorIs(t, got.err, assert.AnError)
}

func TestWhatMayBeMisreadIsNotedOnce(t *testing.T) {
	cut := utf16LE("key,value\na,bc")
	for _, tc := range []struct {
		opts       Options
		text, note string
	}{
		{Options{Format: CSV, Encoding: "shift_jis"}, "key,value\na,\x82\xff\nb,\x82\xff\n", "line 2 has U+FFFD"},
		{Options{Format: CSV}, cut[:len(cut)-1], "line 2 has U+FFFD"},
		{Options{Format: CSV, Quotes: LazyQuotes}, "key,value\na,\"b\" c\nd,e\nf,\"g\"\nh,\"i\nj\"\n", "lines 2 to 4 are one row"},
	} {
		notes := read(tc.text, tc.opts).notes
		require.Len(t, notes, 1, tc.text)
		require.Contains(t, notes[0], tc.note)
	}
	require.Empty(t, read("key,value\na,\"\ufffd\n\"\n", Options{Format: CSV}).notes)
}

func TestACutDumpIsNoted(t *testing.T) {
	require.Contains(t, fmt.Sprint(read("0x61 ==> 0x62\n", Options{Format: LDB}).notes), "may be cut short")
	require.Contains(t, fmt.Sprint(read("0x61 ==> 0x62\nKeys in range: 2\n", Options{Format: LDB}).notes), "has 2 keys, but it has 1")
}

func TestLongRowsKeepTheirBytesAndLineNumbers(t *testing.T) {
	const lines = bufferBytes
	long, tall := strings.Repeat("x", 3*bufferBytes), strings.Repeat("y\"\n", lines)
	got := read("key,value\na,"+long+"\nb,\""+strings.ReplaceAll(tall, `"`, `""`)+"\"\nbad\n", Options{Format: CSV, ShortRows: RefuseShort})
	require.NoError(t, got.err)
	require.True(t, assert.ObjectsAreEqual([]string{"a=" + long, "b=" + tall}, got.rows))
	require.Equal(t, []string{fmt.Sprintf("line %d: the row ends after 1 of 2 columns; to take the rest as empty, give --pad", lines+4)}, got.bad)
}

// endless repeats its text for ever.
type endless []byte

func (e endless) Read(p []byte) (int, error) { return copy(p, e), nil }

func TestARowPastTheLimitIsNeverInMemory(t *testing.T) {
	if testing.Short() {
		t.Skip("it streams 256 MiB for each case")
	}
	text := bytes.Repeat([]byte("x"), 64<<10)
	for _, tc := range []struct {
		format Format
		start  string
		rest   []byte
	}{
		{CSV, "key,value\na,", text},
		{CSV, "key,value\na,\"", append([]byte("\n"), text...)},
		{JSONL, "\n" + `{"key":"a","value":"`, text},
		{Lines, "\n", text},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		file := io.MultiReader(strings.NewReader(tc.start), io.LimitReader(endless(tc.rest), batch.MaxValueBytes+1<<20))
		got := readAll(file, Options{Format: tc.format})
		runtime.ReadMemStats(&after)
		require.ErrorIs(t, got.err, errTooLong, tc.start)
		require.ErrorContains(t, got.err, "line 2: ")
		require.Less(t, after.TotalAlloc-before.TotalAlloc, uint64(32<<20), tc.start)
	}
}

func FuzzReader(f *testing.F) {
	for i, text := range []string{people, utf16LE(people), zipped(people), `{"key":"a","value_base64":"/w=="}`, "0x61 ==> 0x62\n", `[{"id":1},{"id":NaN}]`} {
		f.Add(text, uint8(i))
		f.Add(text, uint8(slices.Index(Formats, JSONL)))
		f.Add(text, uint8(len(Formats)*i))
	}
	f.Fuzz(func(t *testing.T, text string, choice uint8) {
		opts := Options{Format: Formats[int(choice)%len(Formats)], NoHeader: choice&32 != 0, Trim: choice&64 != 0, Encoding: Binary}
		if choice&16 == 0 {
			opts.Key, opts.Encoding = "id", ""
		}
		// How the bytes arrive makes no difference.
		require.Equal(t, read(text, opts), readAll(iotest.OneByteReader(strings.NewReader(text)), opts))
	})
}
