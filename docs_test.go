package tamis_test

import (
	"errors"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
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

// exampleBodies returns the text of each Example in a file, less one level of indentation.
// With mustRun, it leaves out those that go test only compiles.
func exampleBodies(t *testing.T, name string, mustRun bool) (bodies []string) {
	source := pageText(t, name)
	files := token.NewFileSet()
	file, err := parser.ParseFile(files, name, source, parser.ParseComments)
	require.NoError(t, err)
	for _, example := range doc.Examples(file) {
		if mustRun && example.Output == "" && !example.EmptyOutput {
			continue
		}
		start, end := files.Position(example.Code.Pos()), files.Position(example.Code.End())
		bodies = append(bodies, strings.ReplaceAll(source[start.Offset:end.Offset], "\n\t", "\n"))
	}
	return bodies
}

func TestDocsQuoteExamples(t *testing.T) {
	requireQuoted(t, exampleBodies(t, "example_test.go", true), "docs/store.md", "docs/changes.md", "docs/backup.md")
	requireQuoted(t, exampleBodies(t, "bloom/example_test.go", true), "docs/filters.md")
}

func TestDocsQuoteGuardExamples(t *testing.T) {
	if _, err := os.Stat("contrib"); errors.Is(err, fs.ErrNotExist) {
		t.Skip("contrib is another module, so a download of this one lacks it")
	}
	const mustRun = false // the page's guard needs a Redis server
	requireQuoted(t, exampleBodies(t, "contrib/guard/example_test.go", mustRun), "docs/guard.md")
}

// requireQuoted checks that each Go block of the pages is part of one of the bodies.
func requireQuoted(t *testing.T, bodies []string, pages ...string) {
	for _, page := range pages {
		blocks := codeBlock.FindAllStringSubmatch(pageText(t, page), -1)
		require.NotEmpty(t, blocks, page)
		for _, block := range blocks {
			language, code := block[1], block[2]
			if language != "go" {
				continue
			}
			quoted := slices.ContainsFunc(bodies, func(body string) bool { return strings.Contains(body, "\n"+code) })
			assert.True(t, quoted, "%s: no Example has these lines:\n%s", page, code)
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
