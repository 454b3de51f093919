package tamis_test

import (
	"go/doc"
	"go/parser"
	"go/token"
	"os"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

var codeBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")

// pageText reads a file, with the same line ends in a checkout on any system.
func pageText(t *testing.T, name string) string {
	text, err := os.ReadFile(name)
	require.NoError(t, err)
	return strings.ReplaceAll(string(text), "\r\n", "\n")
}

// exampleBodies returns the text of each Example that go test runs, less one level of indentation.
func exampleBodies(t *testing.T) (bodies []string) {
	source := pageText(t, "example_test.go")
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, "example_test.go", source, parser.ParseComments)
	require.NoError(t, err)
	for _, example := range doc.Examples(file) {
		if example.Output == "" && !example.EmptyOutput {
			continue // only compiled
		}
		start, end := files.Position(example.Code.Pos()), files.Position(example.Code.End())
		bodies = append(bodies, strings.ReplaceAll(source[start.Offset:end.Offset], "\n\t", "\n"))
	}
	return bodies
}

func TestDocsQuoteExamples(t *testing.T) {
	bodies := exampleBodies(t)
	for _, page := range []string{"docs/store.md", "docs/changes.md", "docs/backup.md"} {
		blocks := codeBlock.FindAllStringSubmatch(pageText(t, page), -1)
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			language, code := block[1], block[2]
			if language != "go" {
				continue
			}
			quoted := slices.ContainsFunc(bodies, func(body string) bool { return strings.Contains(body, "\n"+code) })
			assert.True(t, quoted, "%s: no Example that runs has these lines:\n%s", page, code)
		}
	}
}

func TestDocsListEveryOption(t *testing.T) {
	page := pageText(t, "docs/store.md")
	for option := range reflect.TypeFor[tamis.Options]().Fields() {
		names := []string{option.Name}
		if option.Type.Kind() == reflect.Struct {
			names = nil
			for field := range option.Type.Fields() {
				names = append(names, option.Name+"."+field.Name)
			}
		}
		for _, name := range names {
			assert.True(t, strings.Contains(page, "\n| `"+name+"` |"), "the table of options has no row for %s", name)
		}
	}
}
