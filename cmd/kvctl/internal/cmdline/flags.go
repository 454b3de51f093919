// Package cmdline has the flags and the checks of arguments that commands share.
package cmdline

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

var errRepeatedFlag = errors.New("the flag is repeated")

// singleValue is a flag's value that cannot be changed once it is given.
type singleValue struct {
	pflag.Value
	given *string
}

func (s *singleValue) Set(text string) error {
	if s.given != nil && *s.given != text {
		return errRepeatedFlag
	}
	s.given = &text
	return s.Value.Set(text)
}

// RefuseRepeats keeps the last of "--key a --key b" from winning in silence.
func RefuseRepeats(flag *pflag.Flag) {
	if _, isList := flag.Value.(pflag.SliceValue); !isList && flag.NoOptDefVal == "" {
		flag.Value = &singleValue{Value: flag.Value}
	}
}

// JSONFlag gives a report its --json.
func JSONFlag(cmd *cobra.Command) *bool {
	return cmd.Flags().Bool("json", false, "print the report as JSON")
}
