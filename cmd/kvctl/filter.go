package main

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/bloom"
)

func newFilter(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "filter",
		Short: "Size Bloom filters, and work with them as files",
		Long: `Size Bloom filters, and work with them as files, which package bloom reads too.
A filter's "no" is never wrong. Check each "maybe" against the real data.`,
		Example: `  kvctl filter size --keys 1e8 --rate 1%
  kvctl filter build users.txt users.filter
  kvctl filter check users.filter alice bob`,
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("filter has no command %q; it has size, build, check, merge and info", args[0])
			}
			return cmd.Help()
		},
	}
	cmd.AddCommand(newFilterSize(con), newFilterBuild(con), newFilterCheck(con), newFilterMerge(con), newFilterInfo(con))
	return cmd
}

func newFilterInfo(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:     "info FILE",
		Short:   "Describe a filter, and verify its checksum",
		Example: `  kvctl filter info users.filter`,
		Args:    argsOfUse,
	}
	asJSON := jsonFlag(cmd)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		set, err := con.readFilter(cmd.Context(), args[0])
		if err != nil {
			return err
		}
		info := set.Info()
		if warnIfOverfilled(con, info); *asJSON {
			return con.printJSON(info)
		}
		keys := formatCount(info.Keys)
		if _, exact := set.(*bloom.Cuckoo); !exact {
			keys = "about " + keys
		}
		con.printTable("ll", nil, [][]string{
			{"Kind", info.Kind},
			{"Memory", formatBytes(int64(info.Bytes))},
			{"Probes", formatCount(info.Probes)},
			{"Sized for", counted(info.Capacity, "key")},
			{"Keys", keys},
			{"Fill", formatPercent(info.FillRatio)},
			{"False positives", formatRate(info.ExpectedRate)},
		})
		return nil
	}
	return cmd
}

func newFilterMerge(con *console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "merge FILE... --output FILE",
		Short: "Make one filter with the keys of several",
		Long: `Make one filter with the keys of several. They must have one shape: build them
all with the same flags, and with a --keys that is enough for all their keys.`,
		Example: `  kvctl filter build east.txt east.filter --keys 1e6
  kvctl filter build west.txt west.filter --keys 1e6
  kvctl filter merge east.filter west.filter --output all.filter`,
	}
	output := cmd.Flags().String("output", "", "the `FILE` to write, which may be one of the inputs")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		switch {
		case *output == "":
			return usageError(cmd, "--output is missing")
		case len(args) == 0:
			return usageError(cmd, "FILE is missing")
		}
		if err := con.checkFilterOutput(*output); err != nil {
			return err
		}
		var all *bloom.Filter
		for _, name := range args {
			set, err := con.readFilter(cmd.Context(), name)
			if err != nil {
				return err
			}
			filter, ok := set.(*bloom.Filter)
			if !ok {
				return fmt.Errorf("%s is a %s filter; only one-line and classic ones can be merged", name, set.Info().Kind)
			}
			if all == nil {
				all = filter
			} else if err := all.Merge(filter); err != nil {
				return fmt.Errorf("%s and %s: %w\nBuild both with the same --keys, --rate, --memory and --layout", args[0], name, err)
			}
		}
		return con.writeFilter(*output, args, all, "about "+counted(all.Info().Keys, "key"))
	}
	return cmd
}

// readFilter reads a file that holds one filter, of any kind.
func (c *console) readFilter(ctx context.Context, name string) (bloom.Set, error) {
	in, err := c.openInput(ctx, name)
	if err != nil {
		return nil, err
	}
	defer in.Close()
	r := bufio.NewReader(in)
	set, err := bloom.Read(r)
	if err == nil {
		// Filters that were joined by cat would say no to the keys of all but the first.
		if _, err = r.ReadByte(); errors.Is(err, io.EOF) {
			return set, nil
		} else if err == nil {
			err = fmt.Errorf("%w: more bytes follow its end", bloom.ErrCorrupt)
		}
	}
	if err = fmt.Errorf("%s: %w", in.name, err); errors.Is(err, bloom.ErrCorrupt) {
		c.fail(err)
		return nil, statusError(statusDamaged)
	}
	return nil, err
}

// checkFilterOutput keeps a filter off the terminal, and from replacing a file of another kind.
func (c *console) checkFilterOutput(name string) error {
	if name == pipeName {
		if c.outTerminal {
			return errors.New("a filter is not text; send it to a file or a pipe")
		}
		return nil
	}
	if info, err := os.Stat(name); err == nil && info.Mode().IsRegular() && info.Size() > 0 {
		file, err := os.Open(name)
		if err != nil {
			return err
		}
		defer file.Close()
		const magic = "TMSF"
		head, err := io.ReadAll(io.LimitReader(file, int64(len(magic))))
		if err == nil && string(head) != magic {
			err = fmt.Errorf("%s exists and is not a filter, so it was left alone; are the arguments in the right order?", name)
		}
		return err
	}
	return nil
}

func (c *console) writeFilter(name string, sources []string, filter *bloom.Filter, contents string) error {
	err := c.writeOutput(name, sources, func(w io.Writer) error {
		_, err := filter.WriteTo(w)
		return err
	})
	if err != nil {
		return err
	}
	info := filter.Info()
	c.notef("Wrote a filter of %s: %s, with %s false positives.", contents, formatBytes(int64(info.Bytes)), formatRate(info.ExpectedRate))
	warnIfOverfilled(c, info)
	return nil
}

func warnIfOverfilled(con *console, info bloom.Info) {
	if info.Overfilled {
		con.warnf(`the filter has more than the %s that it was sized for; its "no" is still right, but comes less often`, counted(info.Capacity, "key"))
	}
}

// formatRate is formatPercent for rates that may be tiny on purpose.
func formatRate(rate float64) string {
	if rate > 0 && rate < 1e-6 {
		return fmt.Sprintf("%.2g", rate)
	}
	return formatPercent(rate)
}
