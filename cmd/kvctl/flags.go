package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/tamisdb/tamis"
)

// keyRange is the flags that choose a range of keys.
type keyRange struct{ cmd *cobra.Command }

var rangeFlagNames = []string{"prefix", "from", "to"}

func rangeFlags(cmd *cobra.Command) keyRange {
	cmd.Flags().String("prefix", "", "only the keys that start with `TEXT`")
	cmd.Flags().String("from", "", "only the keys from `KEY` on")
	cmd.Flags().String("to", "", "only the keys before `KEY`, which is left out")
	return keyRange{cmd}
}

func (k keyRange) given() bool { return slices.ContainsFunc(rangeFlagNames, k.cmd.Flags().Changed) }

func (k keyRange) bound(name string, n notation) ([]byte, error) {
	return n.parse(k.cmd.Flags().Lookup(name).Value.String())
}

// parse returns the keys that meet all of the flags.
func (k keyRange) parse(n notation) (tamis.Range, error) {
	prefix, prefixErr := k.bound("prefix", n)
	from, fromErr := k.bound("from", n)
	to, toErr := k.bound("to", n)
	if err := errors.Join(prefixErr, fromErr, toErr); err != nil {
		return tamis.Range{}, err
	}
	if len(to) > 0 && bytes.Compare(from, to) > 0 {
		return tamis.Range{}, fmt.Errorf("--from %s sorts after --to %s; --from is always the lower bound", n.quote(from), n.quote(to))
	}
	r := tamis.Prefix(prefix)
	if bytes.Compare(from, r.Start) > 0 {
		r.Start = from
	}
	if len(to) > 0 && (len(r.End) == 0 || bytes.Compare(to, r.End) < 0) {
		r.End = to
	}
	return r, nil
}

// parseStrictly is parse for a delete, to which an empty flag must not mean "no bound".
func (k keyRange) parseStrictly(n notation) (tamis.Range, error) {
	for _, name := range rangeFlagNames {
		if b, err := k.bound(name, n); err == nil && len(b) == 0 && k.cmd.Flags().Changed(name) {
			return tamis.Range{}, fmt.Errorf("--%s is empty, so nothing was deleted; to delete every key, give --all alone", name)
		}
	}
	return k.parse(n)
}

// lifetime is the value of --ttl.
type lifetime time.Duration

func ttlFlag(cmd *cobra.Command) *lifetime {
	var ttl lifetime
	cmd.Flags().Var(&ttl, "ttl", "expire after this long, as in 90s, 1h30m or 7d")
	return &ttl
}

func (l *lifetime) Type() string { return "DURATION" }

func (l *lifetime) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (l *lifetime) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		if d, err = time.ParseDuration(days + "h"); d > math.MaxInt64/24 {
			return errors.New("it must be under 292 years")
		}
		d *= 24
	}
	if err != nil || d <= 0 {
		return errors.New("it must be a time above 0 with its unit, as in 90s, 1h30m or 7d")
	}
	*l = lifetime(d)
	return nil
}

func (l *lifetime) options() []tamis.WriteOption {
	if *l == 0 {
		return nil
	}
	return []tamis.WriteOption{tamis.TTL(time.Duration(*l))}
}

// moment is the value of a flag that takes a point in time.
type moment time.Time

const momentForms = ": RFC 3339, a local 'YYYY-MM-DD hh:mm[:ss]', or how long ago, as in 90m or 7d"

func (m *moment) Type() string { return "TIME" }

func (m *moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339Nano)
}

func (m *moment) Set(text string) error {
	var ago lifetime
	if ago.Set(text) == nil {
		*m = moment(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local)
		if err == nil && !t.IsZero() {
			*m = moment(t)
			return nil
		}
	}
	return errors.New("it must be a time" + momentForms)
}

// choice is the value of a flag that takes one of a few words.
type choice[T ~string] struct {
	value *T
	words []T
}

// choiceFlag defines a flag, whose usage it ends with the words. The shell completes them too.
func choiceFlag[T ~string](cmd *cobra.Command, value *T, name, usage string, words ...T) {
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

// formatBits gives bits a key with no more digits than they have.
func formatBits(bits float64) string { return strconv.FormatFloat(bits, 'f', -1, 64) }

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

// refuseRepeatedFlags keeps the last of "--key a --key b" from winning in silence.
func refuseRepeatedFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, isList := flag.Value.(pflag.SliceValue); !isList && flag.NoOptDefVal == "" {
			flag.Value = &singleValue{Value: flag.Value}
		}
	})
}
