// Command plots draws the manual's pictures as SVG. In bench/:
//
//	go run ./plots rate growth tuned ribbon   # each measures stores of its own, and counts reads
//	go run . -save run.json && go run ./plots -results run.json peers
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"

	"github.com/tamisdb/tamis/internal/readamp"
)

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stderr)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "plots:", err)
		os.Exit(1)
	}
}

// sources is where the pictures get their figures.
type sources struct {
	benchmark readamp.Benchmark
	results   string
}

// pictures returns SVG for each name.
var pictures = map[string]func(context.Context, sources) ([]byte, error){
	"rate": drawRate, "growth": drawGrowth, "tuned": drawTuned, "ribbon": drawRibbon, "peers": drawPeers,
}

func run(ctx context.Context, args []string, log io.Writer) error {
	s := sources{benchmark: readamp.Benchmark{Recipe: readamp.Recipe{Level0: 3}, AbsentShare: 1}}
	flags := flag.NewFlagSet("plots", flag.ExitOnError)
	out := flags.String("out", filepath.Join("..", "docs", "img"), "the `directory` to write NAME.svg to")
	flags.Int64Var(&s.benchmark.Recipe.Keys, "keys", 300_000, "keys in each store, or in the largest")
	flags.IntVar(&s.benchmark.Lookups, "lookups", 100_000, "lookups for each point")
	flags.StringVar(&s.results, "results", "", "for peers: the `file` that the benchmark's -save wrote")
	if err := flags.Parse(args); err != nil {
		return err
	}
	const choices = "name the pictures after the flags: rate, growth, tuned, ribbon or peers"
	for _, name := range flags.Args() {
		if pictures[name] == nil {
			return fmt.Errorf("there is no picture %q; %s", name, choices)
		}
		if name == "peers" && s.results == "" {
			return errors.New("peers needs -results, with the file that 'go run . -save FILE' wrote")
		}
	}
	switch {
	case flags.NArg() == 0:
		return errors.New(choices)
	case s.benchmark.Recipe.Keys < 1 || s.benchmark.Lookups < 1:
		return errors.New("-keys and -lookups must be above 0")
	}
	if _, err := os.Stat(*out); err != nil {
		return fmt.Errorf("-out: %w", err)
	}
	for _, name := range flags.Args() {
		path := filepath.Join(*out, name+".svg")
		fmt.Fprintln(log, "drawing", path)
		svg, err := pictures[name](ctx, s)
		if err == nil {
			err = os.WriteFile(path, svg, 0o666)
		}
		if err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
	}
	return nil
}
