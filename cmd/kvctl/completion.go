package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/escape"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/store"
)

func newCompletion(con *console.Console) *cobra.Command {
	return &cobra.Command{
		Use:   "completion SHELL",
		Short: "Print the completion script for a shell",
		Long: `Print the script with which bash, zsh, fish or powershell completes commands,
flags, directories and a store's keys. For bash it needs bash-completion.`,
		Example: `  source <(kvctl completion bash)
  kvctl completion fish > kvctl.fish`,
		Args:      cmdline.ArgsOfUse,
		ValidArgs: []string{"bash", "zsh", "fish", "powershell"},
		RunE: func(cmd *cobra.Command, args []string) error {
			switch root := cmd.Root(); args[0] {
			case "bash":
				return root.GenBashCompletionV2(con.Out, true)
			case "zsh":
				return root.GenZshCompletion(con.Out)
			case "fish":
				return root.GenFishCompletion(con.Out, true)
			case "powershell":
				return root.GenPowerShellCompletionWithDesc(con.Out)
			}
			return cmdline.UsageError(cmd, "SHELL must be one of %s", strings.Join(cmd.ValidArgs, ", "))
		},
	}
}

// completer is a command's ValidArgsFunction.
type completer = func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective)

// completeByUse completes an argument as what the command's Use line calls it.
func completeByUse(con *console.Console) completer {
	return func(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
		names := strings.Fields(cmd.Use)[1:]
		if len(args) >= len(names) && !strings.Contains(cmd.Use, "...") {
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		switch strings.Trim(names[min(len(args), len(names)-1)], "[].") {
		case "DIR", "NEWDIR", "ARCHIVE":
			return nil, cobra.ShellCompDirectiveFilterDirs
		case "KEY":
			if cmd.Flags().Changed("bucket") { // the store's own keys would be wrong there
				return nil, cobra.ShellCompDirectiveNoFileComp
			}
			return completeKey(con, args[0], typed), cobra.ShellCompDirectiveNoFileComp
		case "VALUE", "DELTA":
			return nil, cobra.ShellCompDirectiveNoFileComp
		}
		return nil, cobra.ShellCompDirectiveDefault
	}
}

// completeKey returns the keys that start as typed. Of too many it gives the first ones and
// the last, so that the shell fills in no more than all of them have in common.
func completeKey(con *console.Console, dir, typed string) (keys []string) {
	const most = 100
	_ = store.WithReader(con, dir, func(db *tamis.DB) error { // a store that cannot be read has nothing to offer
		it := db.Keys(tamis.Prefix([]byte(typed)))
		for len(keys) < most && it.Next() {
			keys = append(keys, string(it.Key()))
		}
		if len(keys) == most && it.Next() && it.Last() {
			keys = append(keys, string(it.Key()))
		}
		return it.Close()
	})
	return slices.DeleteFunc(keys, func(key string) bool { return !isPlainWord(key) })
}

// isPlainWord reports whether a shell would pass text on as it stands. Completion
// scripts expand what they are given, and stored keys must never be run.
func isPlainWord(text string) bool {
	return text != "" && escape.Text([]byte(text)) == text && !strings.ContainsAny(text, " !\"#$&'()*;<>?[]^`{|}~")
}
