package cmdline

import (
	"errors"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

// choice is the value of a flag that takes one of a few words.
type choice[T ~string] struct {
	value *T
	words []T
}

// ChoiceFlag defines a flag, whose usage it ends with the words. The shell completes them too.
func ChoiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, words ...T) {
	c := choice[T]{value, words}
	cmd.Flags().Var(c, name, usage+": "+c.list())
	// This fails only for a flag that is not there.
	_ = cmd.RegisterFlagCompletionFunc(name, cobra.FixedCompletions(c.strings(), cobra.ShellCompDirectiveNoFileComp))
}

func (c choice[T]) Type() string   { return "WORD" }
func (c choice[T]) String() string { return string(*c.value) }

func (c choice[T]) Set(text string) error {
	if *c.value = T(strings.ToLower(text)); !slices.Contains(c.words, *c.value) {
		return errors.New("it must be " + c.list())
	}
	return nil
}

func (c choice[T]) strings() []string {
	words := make([]string, len(c.words))
	for i, word := range c.words {
		words[i] = string(word)
	}
	return words
}

func (c choice[T]) list() string {
	words := c.strings()
	return strings.Join(words[:len(words)-1], ", ") + " or " + words[len(words)-1]
}
