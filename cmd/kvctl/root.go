package main

import (
	"cmp"
	"errors"
	"fmt"
	"runtime/debug"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// commandGroups is every command, in the order of the help.
var commandGroups = []struct {
	title    string
	commands []func(*console) *cobra.Command
}{
	{"Keys and values", []func(*console) *cobra.Command{
		newPut, newGet, newAdd, newDelete, newScan, newBuckets, newImport, newExport, newWatch,
	}},
	{"Seeing inside", []func(*console) *cobra.Command{
		newStats, newDu, newDiff, newExplain, newInspect,
	}},
	{"Upkeep", []func(*console) *cobra.Command{
		newCheck, newRepair, newCompact, newCheckpoint, newBackup, newRestore, newArchive, newSecret,
	}},
	{"Filters and measurements", []func(*console) *cobra.Command{
		newDemo,
		newBench,
		newFilter,
	}},
}

func newRoot(con *console) *cobra.Command {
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
	root.SetOut(con.out)
	root.SetErr(con.err)
	root.SetUsageTemplate(strings.ReplaceAll(root.UsageTemplate(), ".FlagUsages ", ".FlagUsagesWrapped 80 "))
	root.SetFlagErrorFunc(flagError)
	root.SetHelpCommand(newHelp())
	for _, group := range commandGroups {
		root.AddGroup(&cobra.Group{ID: group.title, Title: group.title + ":"})
		for _, newCommand := range group.commands {
			cmd := newCommand(con)
			if cmd.GroupID = group.title; cmd.ValidArgsFunction == nil && !cmd.HasSubCommands() {
				cmd.ValidArgsFunction = con.completeByUse
			}
			root.AddCommand(cmd)
		}
	}
	root.AddCommand(newCompletion(con))
	root.Flags().Bool("version", false, "print the version") // cobra's own would take -v too
	for _, cmd := range withSubcommands(root) {
		cmd.Flags().SortFlags = false // each command defines its main ones first
		refuseRepeatedFlags(cmd)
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
func commandFirst(con *console, args []string) []string {
	for i := 1; i < len(args) && strings.HasPrefix(args[0], "-") && args[i-1] != "--"; i++ {
		cmd, rest, err := newRoot(con).Find(args[i:]) // a tree of its own, since parsing sets the flags
		if err == nil && cmd.HasParent() && !strings.HasPrefix(args[i], "-") && cmd.ParseFlags(args[:i]) == nil && cmd.Flags().NArg() == 0 {
			return slices.Concat(strings.Fields(cmd.CommandPath())[1:], args[:i], rest)
		}
	}
	return args
}

// newHelp differs from cobra's own in that an unknown command is an error.
func newHelp() *cobra.Command {
	return &cobra.Command{
		Use:     "help [COMMAND...]",
		Short:   "Show a command's flags and examples",
		Example: `  kvctl help import`,
		ValidArgsFunction: func(cmd *cobra.Command, args []string, _ string) (names []string, _ cobra.ShellCompDirective) {
			if topic, _, err := cmd.Root().Find(args); err == nil {
				for _, sub := range topic.Commands() {
					if sub.IsAvailableCommand() {
						names = append(names, sub.Name())
					}
				}
			}
			return names, cobra.ShellCompDirectiveNoFileComp
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			topic, _, err := cmd.Root().Find(args)
			if err != nil {
				return err
			}
			topic.InitDefaultHelpFlag()
			return topic.Help()
		},
	}
}

func flagError(cmd *cobra.Command, err error) error {
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown && strings.Contains(cmd.Use, "KEY") {
		return usageError(cmd, "%w; put -- before a key or value that starts with -", err)
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if errors.Is(err, errRepeatedFlag) {
			return usageError(cmd, "--%s is given twice, but takes only one value", bad.GetFlag().Name)
		}
		if _, ok := errors.AsType[*strconv.NumError](err); ok && bad.GetFlag().Value.Type() != "bool" {
			return usageError(cmd, "--%s takes a number, and %q is not one that it can use", bad.GetFlag().Name, bad.GetValue())
		}
	}
	return usageError(cmd, "%w", err)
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

// usageError is a mistake in the command line. It points to the help.
func usageError(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%w\nUsage: %s\nSee '%s --help'", fmt.Errorf(format, args...), cmd.UseLine(), cmd.CommandPath())
}

// argsOfUse checks the number of arguments against the command's Use line, in
// which [NAME] may be left out and NAME... may be repeated.
func argsOfUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch n := len(args); {
	case n < len(names) && !strings.HasPrefix(names[n], "["):
		return usageError(cmd, "%s is missing", strings.TrimSuffix(names[n], "..."))
	case n > len(names) && !strings.Contains(cmd.Use, "..."):
		return usageError(cmd, "one argument too many: %q", args[len(names)])
	}
	return nil
}
