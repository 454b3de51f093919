package cmdline

import (
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// FlagError words a mistake in a flag as a UsageError.
func FlagError(cmd *cobra.Command, err error) error {
	if _, unknown := errors.AsType[*pflag.NotExistError](err); unknown && strings.Contains(cmd.Use, "KEY") {
		return UsageError(cmd, "%w; put -- before a key or value that starts with -", err)
	}
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		if errors.Is(err, errRepeatedFlag) {
			return UsageError(cmd, "--%s is given twice, but takes only one value", bad.GetFlag().Name)
		}
		if _, ok := errors.AsType[*strconv.NumError](err); ok && bad.GetFlag().Value.Type() != "bool" {
			return UsageError(cmd, "--%s takes a number, and %q is not one that it can use", bad.GetFlag().Name, bad.GetValue())
		}
	}
	return UsageError(cmd, "%w", err)
}

// UsageError is a mistake in the command line. It points to the help.
func UsageError(cmd *cobra.Command, format string, args ...any) error {
	return fmt.Errorf("%w\nUsage: %s\nSee '%s --help'", fmt.Errorf(format, args...), cmd.UseLine(), cmd.CommandPath())
}

// ArgsOfUse checks the number of arguments against the command's Use line, in
// which [NAME] may be left out and NAME... may be repeated.
func ArgsOfUse(cmd *cobra.Command, args []string) error {
	names := strings.Fields(cmd.Use)[1:]
	switch n := len(args); {
	case n < len(names) && !strings.HasPrefix(names[n], "["):
		return UsageError(cmd, "%s is missing", strings.TrimSuffix(names[n], "..."))
	case n > len(names) && !strings.Contains(cmd.Use, "..."):
		return UsageError(cmd, "one argument too many: %q", args[len(names)])
	}
	return nil
}

// HelpOrUnknown runs a command that only holds others. It prints the help, or refuses an argument.
func HelpOrUnknown(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return cmd.Help()
	}
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	last := len(names) - 1
	return fmt.Errorf("%s has no command %q; it has %s and %s", cmd.Name(), args[0], strings.Join(names[:last], ", "), names[last])
}
