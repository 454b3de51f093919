package filters

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/files"
)

const (
	answerMaybe = "maybe"
	answerNo    = "no"
)

func newFilterCheck(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check FILE [KEY...]",
		Short: "Ask a filter about keys",
		Long: `Ask a filter about keys, and print for each: maybe or no, a tab, and the key.
The exit status is 1 if any answer is no.`,
		Example: `  kvctl filter check users.filter alice bob
  kvctl filter check users.filter --list signups.txt --only no`,
		Args: cmdline.ArgsOfUse,
	}
	listName := cmd.Flags().String("list", "", "take the keys from the lines of this `FILE`; - is standard input")
	var only string
	cmdline.ChoiceFlag(cmd, &only, "only", "print just the keys that get this answer", answerMaybe, answerNo)
	list := keyListFlags(con, cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch listed := *listName != ""; {
		case listed == (len(args) > 1):
			return cmdline.UsageError(cmd, "give either keys or --list")
		case !listed && list.encoding != "":
			return cmdline.UsageError(cmd, "--encoding is for --list")
		case args[0] == files.PipeName && *listName == files.PipeName:
			return cmdline.UsageError(cmd, "the filter and the list cannot both come from standard input")
		}
		set, err := readFilter(cmd.Context(), con, args[0])
		if err != nil {
			return err
		}
		var status error
		var line []byte
		ask := func(key []byte) error {
			answer := answerMaybe
			if !set.MayContain(key) {
				answer, status = answerNo, exit.Status(exit.NotFound)
			}
			if line = line[:0]; only == "" {
				line = append(append(line, answer...), '\t')
			} else if only != answer {
				return nil
			}
			line = append(list.notation.Append(line, key), '\n')
			_, err := con.Out.Write(line)
			return err
		}
		if *listName != "" {
			err = list.each(cmd.Context(), *listName, "", ask)
		}
		for _, arg := range args[1:] {
			key, err := list.notation.Parse(arg)
			if err == nil {
				err = ask(key)
			}
			if err != nil {
				return err
			}
		}
		// A failed write must not hide behind the status of a "no".
		return cmp.Or(err, con.Out.Flush(), status)
	}
	return cmd
}
