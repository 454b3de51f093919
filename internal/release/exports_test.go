package release

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/testkit"
)

const repository = "../.."

// After adding an export, run this with -update. TestReleasedNamesStay
// then checks that the list has only grown.
func TestExportsAreAsPinned(t *testing.T) {
	var lines []string
	require.NoError(t, filepath.WalkDir(repository, func(name string, d fs.DirEntry, err error) error {
		if err != nil {
			return err
		}
		if d.IsDir() && slices.Contains([]string{"internal", "testdata", ".git"}, d.Name()) {
			return fs.SkipDir
		}
		if !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return nil
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.SkipObjectResolution)
		if err != nil || file.Name.Name == "main" {
			return err
		}
		dir := path.Join("tamis", strings.TrimPrefix(filepath.ToSlash(filepath.Dir(name)), repository))
		for _, export := range exportsOf(file) {
			lines = append(lines, dir+": "+export+"\n")
		}
		return nil
	}))
	slices.Sort(lines)
	current := strings.Join(slices.Compact(lines), "")
	require.Equal(t, testkit.Listing(t, "exports.txt", current), current)
}

func exportsOf(file *ast.File) (exports []string) {
	for _, declaration := range file.Decls {
		switch d := declaration.(type) {
		case *ast.FuncDecl:
			receiver, exported := "", d.Name.IsExported()
			if d.Recv != nil {
				name := types.ExprString(d.Recv.List[0].Type)
				receiver, exported = "("+name+") ", exported && token.IsExported(strings.TrimPrefix(name, "*"))
			}
			if exported {
				exports = append(exports, "func "+receiver+d.Name.Name+signature(d.Type))
			}
		case *ast.GenDecl:
			exports = append(exports, groupExports(d)...)
		}
	}
	return exports
}

// signature leaves out the parameters' names, which callers do not depend on.
func signature(f *ast.FuncType) string {
	return strings.TrimSpace(typesOf("[", f.TypeParams, "]") + typesOf("(", f.Params, ") ") + typesOf("(", f.Results, ")"))
}

func typesOf(open string, list *ast.FieldList, end string) string {
	if list == nil {
		return ""
	}
	var each []string
	for _, field := range list.List {
		each = append(each, slices.Repeat([]string{typeString(field.Type)}, max(len(field.Names), 1))...)
	}
	return open + strings.Join(each, ", ") + end
}

func typeString(e ast.Expr) string {
	if f, ok := e.(*ast.FuncType); ok {
		return "func" + signature(f)
	}
	return types.ExprString(e)
}

func groupExports(group *ast.GenDecl) (exports []string) {
	var last *ast.ValueSpec // a constant with no value repeats the last
	for position, spec := range group.Specs {
		switch s := spec.(type) {
		case *ast.TypeSpec:
			if s.Name.IsExported() {
				exports = append(exports, typeExports(s)...)
			}
		case *ast.ValueSpec:
			if group.Tok == token.VAR || len(s.Values) > 0 {
				last = s
			}
			for i, name := range s.Names {
				export := fmt.Sprint(group.Tok, " ", name.Name)
				if last.Type != nil {
					export += " " + typeString(last.Type)
				}
				if group.Tok == token.CONST {
					export += " = " + strings.ReplaceAll(types.ExprString(last.Values[i]), "iota", fmt.Sprint(position))
				}
				if name.IsExported() {
					exports = append(exports, export)
				}
			}
		}
	}
	return exports
}

func typeExports(s *ast.TypeSpec) []string {
	name := "type " + s.Name.Name + typesOf("[", s.TypeParams, "]")
	if s.Assign.IsValid() {
		name += " ="
	}
	switch t := s.Type.(type) {
	case *ast.StructType:
		return memberExports(name+" struct", t.Fields, true)
	case *ast.InterfaceType:
		return memberExports(name+" interface", t.Methods, false)
	}
	return []string{name + " " + typeString(s.Type)}
}

// memberExports lists a type's fields or methods. An unexported one seals the
// type: others cannot implement it, or write it as a literal without keys. In a
// struct that is not sealed, such literals depend on the order of the fields.
func memberExports(owner string, members *ast.FieldList, ordered bool) (exports []string) {
	sealed := slices.ContainsFunc(members.List, func(member *ast.Field) bool {
		return slices.ContainsFunc(member.Names, func(name *ast.Ident) bool { return !name.IsExported() })
	})
	add := func(member string) {
		if ordered && !sealed {
			member = fmt.Sprintf("%2d %s", len(exports)+1, member)
		}
		exports = append(exports, owner+", "+member)
	}
	for _, member := range members.List {
		kind := typeString(member.Type)
		if member.Tag != nil {
			kind += " " + member.Tag.Value
		}
		if len(member.Names) == 0 { // also an unexported type may lend exported methods
			add("embedded " + kind)
		}
		for _, name := range member.Names {
			if name.IsExported() {
				add(name.Name + " " + kind)
			}
		}
	}
	if sealed {
		owner += " (sealed)"
	}
	return append(exports, owner)
}
