package main

import (
	"cmp"
	"runtime/debug"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/filters"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/inside"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/keys"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/measure"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/transfer"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/upkeep"
	"github.com/tamisdb/tamis/internal/secretfile"
)

// commandGroups is every command, in the order of the help.
var commandGroups = []struct {
	title    string
	commands []func(*console.Console) *cobra.Command
}{
	{"Keys and values", []func(*console.Console) *cobra.Command{
		keys.NewPut, keys.NewGet, keys.NewAdd, keys.NewDelete, keys.NewScan, keys.NewBuckets,
		transfer.NewImport, transfer.NewExport, keys.NewWatch,
	}},
	{"Seeing inside", []func(*console.Console) *cobra.Command{
		inside.NewStats, inside.NewDu, inside.NewDiff, inside.NewExplain, inside.NewInspect,
	}},
	{"Upkeep", []func(*console.Console) *cobra.Command{
		upkeep.NewCheck, upkeep.NewRepair, upkeep.NewCompact,
		upkeep.NewCheckpoint, upkeep.NewBackup, upkeep.NewRestore, upkeep.NewArchive, upkeep.NewSecret,
	}},
	{"Filters and measurements", []func(*console.Console) *cobra.Command{
		measure.NewDemo, measure.NewBench, filters.NewFilter,
	}},
}

func newRoot(con *console.Console) *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "kvctl",
		Short: "Work with Tamis key-value stores",
		Long: `Work with Tamis key-value stores. A store is a directory, DIR.

Flags may stand anywhere, and -- ends them. Data goes to standard output, and
all else to standard error. Commands that only read change nothing, and work
while an application has the store open.

Exit status: 0 done, 1 key not found or stores differ, 2 any other error,
3 damage found.`,
		Example: `  kvctl put store greeting hello
  kvctl get store greeting`,
		Version:       version(),
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetOut(con.Out)
	root.SetErr(con.Err)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	root.SetFlagErrorFunc(cmdline.FlagError)
	root.SetHelpCommand(newHelp())
	for _, group := range commandGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, newCommand := range group.commands {
			cmd := newCommand(con)
			if cmd.GroupID = group.title; cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
				cmd.ValidArgsFunction = completeByUse(con)
			}
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(newCompletion(con))
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v too
	for _, cmd := range withSubcommands(root) {
		cmd.Flags().SortFlags = false // each command defines its main ones first
		cmd.Flags().VisitAll(cmdline.RefuseRepeats)
	}
	addSecretFlag(con, root)
	return root
}

// withSubcommands returns cmd and all the commands below it.
func withSubcommands(cmd *cobra.Command) []*cobra.Command {
	all := []*cobra.Command{cmd}
	for i := 0; i < len(all); i++ {
		all = append(all, all[i].Commands()...)
	}
	return all
}

// commandFirst moves flags that stand before their command behind it. Cobra
// would take the command's name for the value of a flag such as --hex.
func commandFirst(con *console.Console, args []string) []string {
	for i := 1; i < len(args) && strings.HasPrefix(args[0], "-") && args[i-1] != "--"; i++ {
		cmd, rest, err := newRoot(con).Find(args[i:]) // a tree of its own, since parsing sets the flags
		if err == nil && cmd.HasParent() && !strings.HasPrefix(args[i], "-") && cmd.ParseFlags(args[:i]) == nil && cmd.Flags().NArg() == 0 {
			return slices.Concat(strings.Fields(cmd.CommandPath())[1:], args[:i], rest)
		}
	}
	return args
}

// distVersion is set by the linker, in make dist.
var distVersion string

func version() string {
	var module string
	if info, ok := debug.ReadBuildInfo(); ok {
		module = info.Main.Version
	}
	return cmp.Or(distVersion, module, "(devel)")
}

// addSecretFlag gives all commands the flag.
func addSecretFlag(con *console.Console, root *cobra.Command) {
	name := root.PersistentFlags().String(secretfile.Flag, "", secretfile.Usage)
	flag := root.PersistentFlags().Lookup(secretfile.Flag)
	cmdline.RefuseRepeats(flag)
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		err := con.LoadKeys(*name, flag.Changed)
		if cmd.Name() == "help" || cmd.Name() == "completion" || cmd.Name() == cobra.ShellCompRequestCmd {
			return nil
		}
		return err
	}
}
