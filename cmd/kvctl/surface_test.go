package main

import (
	"cmp"
	"encoding"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/filters"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/inside"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/keys"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/measure"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/upkeep"
	"github.com/tamisdb/tamis/internal/admin"
	"github.com/tamisdb/tamis/internal/testkit"
)

// reports is what each command's --json prints.
var reports = map[string]reflect.Type{
	"kvctl stats":        reflect.TypeFor[inside.StatsReport](),
	"kvctl du":           reflect.TypeFor[inside.DuReport](),
	"kvctl diff":         reflect.TypeFor[inside.DiffReport](),
	"kvctl explain":      reflect.TypeFor[inside.ExplainReport](),
	"kvctl buckets":      reflect.TypeFor[keys.BucketsReport](),
	"kvctl inspect":      reflect.TypeFor[admin.FileReport](),
	"kvctl check":        reflect.TypeFor[upkeep.CheckReport](),
	"kvctl repair":       reflect.TypeFor[admin.RepairReport](),
	"kvctl archive save": reflect.TypeFor[upkeep.PointReport](),
	"kvctl archive list": reflect.TypeFor[upkeep.PointsReport](),
	"kvctl bench":        reflect.TypeFor[measure.BenchReport](),
	"kvctl filter size":  reflect.TypeFor[filters.SizeReport](),
	"kvctl filter info":  reflect.TypeFor[bloom.Info](),
}

func allCommands() []*cobra.Command {
	root := newRoot(console.New(os.Stdin, os.Stdout, os.Stderr))
	root.InitDefaultHelpCmd()
	return withSubcommands(root)
}

// flagValues names what a flag takes: its words, if it has a choice of them.
func flagValues(cmd *cobra.Command, f *pflag.Flag) string {
	complete, isChoice := cmd.GetFlagCompletionFunc(f.Name)
	if !isChoice {
		return f.Value.Type()
	}
	words, _ := complete(cmd, nil, "")
	return strings.Join(words, "|")
}

// jsonFields lists the path and the kind of each leaf in a type's JSON. A ? marks what may be left out.
func jsonFields(path string, typ reflect.Type) (fields []string) {
	switch kind := typ.Kind(); {
	case typ.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		return []string{path + " string"}
	case kind == reflect.Pointer:
		return jsonFields(path, typ.Elem())
	case kind == reflect.Slice || kind == reflect.Array:
		return jsonFields(path+"[]", typ.Elem())
	case kind == reflect.String || kind == reflect.Bool:
		return []string{path + " " + kind.String()}
	case kind != reflect.Struct:
		return []string{path + " number"}
	}
	for field := range typ.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		optional := ""
		if strings.Contains(options, "omit") {
			optional = "?"
		}
		switch {
		case field.Anonymous && name == "":
			fields = append(fields, jsonFields(path, field.Type)...)
		case field.IsExported() && name != "-":
			fields = append(fields, jsonFields(path+"."+cmp.Or(name, field.Name)+optional, field.Type)...)
		}
	}
	return fields
}

// Scripts rely on these names. After adding one, run this with -update. Package release checks that the released ones stay.
func TestFlagsAndJSONFieldsArePinned(t *testing.T) {
	var text strings.Builder
	for _, cmd := range allCommands() {
		fmt.Fprintln(&text, strings.TrimSuffix(cmd.UseLine(), " [flags]"))
		flags := cmd.LocalFlags()
		flags.SortFlags = true
		flags.VisitAll(func(f *pflag.Flag) {
			name := "--" + f.Name
			if f.Shorthand != "" {
				name += " -" + f.Shorthand
			}
			fmt.Fprintf(&text, "\t%s %s %q\n", name, flagValues(cmd, f), f.DefValue)
		})
		report, known := reports[cmd.CommandPath()]
		require.Equal(t, flags.Lookup("json") != nil, known, "%s: --json and an entry in reports go together", cmd.CommandPath())
		if known {
			fmt.Fprintf(&text, "\t%s\n", strings.Join(jsonFields("", report), "\n\t"))
		}
	}
	require.Equal(t, testkit.Listing(t, "surface.golden", text.String()), text.String())
}

func TestEveryCommandHasAnExample(t *testing.T) {
	for _, cmd := range allCommands() {
		assert.Contains(t, cmd.Example, cmd.CommandPath(), cmd.CommandPath())
	}
}
