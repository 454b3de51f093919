package main

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

func TestMain(m *testing.M) {
	// The race detector would otherwise keep each run of kvctl waiting for a second.
	if err := os.Setenv("GORACE", os.Getenv("GORACE")+" atexit_sleep_ms=0"); err != nil {
		panic(err)
	}
	kvctl := func() int {
		main()
		return 0
	}
	os.Exit(testscript.RunMain(m, map[string]func() int{"kvctl": kvctl}))
}

// TestScripts runs the built program through each file of testdata/script.
func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir:                 "testdata/script",
		RequireExplicitExec: true,
		Cmds:                scriptCommands,
		Condition: func(name string) (bool, error) {
			if name != "ldb" {
				return false, fmt.Errorf("unknown condition %q", name)
			}
			return haveLDB(), nil
		},
	})
}

// haveLDB is true in CI whatever is installed, so that the tests fail there instead of skipping.
func haveLDB() bool {
	_, err := exec.LookPath("ldb")
	return err == nil || os.Getenv("CI") == "true"
}

var scriptCommands = map[string]func(ts *testscript.TestScript, neg bool, args []string){
	"status": expectStatus,
	"rows":   writeRows,
	"only":   findOnly,
	"flip":   flipByte,
	"cut":    cutFile,
}

// expectStatus is "status N PROGRAM ARGS...": exec, which must end with exit status N.
func expectStatus(ts *testscript.TestScript, neg bool, args []string) {
	if neg || len(args) < 2 {
		ts.Fatalf("usage: status N PROGRAM ARGS...")
	}
	got, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		got, err = exit.ExitCode(), nil
	}
	ts.Check(err)
	if strconv.Itoa(got) != args[0] {
		ts.Fatalf("exit status %d, want %s", got, args[0])
	}
}

// numberedRows is a CSV file of the keys k000000, k000001, ...
func numberedRows(n int) string {
	var text strings.Builder
	text.WriteString("key,value\n")
	for i := range n {
		fmt.Fprintf(&text, "k%06d,value %d\n", i, i)
	}
	return text.String()
}

// writeRows is "rows FILE N": it writes numberedRows.
func writeRows(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(numberedRows(number(ts, args[1]))), 0o644))
}

// findOnly is "only VARIABLE PATTERN": it sets the variable to the one file that matches.
func findOnly(ts *testscript.TestScript, _ bool, args []string) {
	names, err := filepath.Glob(ts.MkAbs(args[1]))
	if ts.Check(err); len(names) != 1 {
		ts.Fatalf("%s matches %q", args[1], names)
	}
	ts.Setenv(args[0], names[0])
}

// flipByte is "flip FILE OFFSET".
func flipByte(ts *testscript.TestScript, _ bool, args []string) {
	data := []byte(ts.ReadFile(args[0]))
	data[number(ts, args[1])] ^= 0xff
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), data, 0o644))
}

// cutFile is "cut FILE LENGTH".
func cutFile(ts *testscript.TestScript, _ bool, args []string) {
	ts.Check(os.Truncate(ts.MkAbs(args[0]), int64(number(ts, args[1]))))
}

func number(ts *testscript.TestScript, text string) int {
	n, err := strconv.Atoi(text)
	ts.Check(err)
	return n
}
