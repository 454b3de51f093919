package main

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"runtime"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/exit"
)

// inShell runs a line as a user would, and returns both of its streams and its exit status.
func inShell(t *testing.T, dir, line string) (string, int) {
	if runtime.GOOS == "windows" {
		t.Skip("the examples are for bash")
	}
	shell := exec.CommandContext(t.Context(), "bash", "-o", "pipefail", "-c", line)
	shell.Dir = dir
	out, err := shell.CombinedOutput()
	require.NotNil(t, shell.ProcessState, "%v", err)
	return string(out), shell.ProcessState.ExitCode()
}

func needsMissingLDB(line string) bool { return strings.Contains(line, "ldb --db") && !haveLDB() }

var (
	consoleBlock = regexp.MustCompile("(?ms)^```console\n(.*?)^```")
	prompt       = regexp.MustCompile(`(?m)^\$ `)
	// varying is what depends on the machine or on tuning: times, sizes, rates and
	// the counts that follow from them, and the padding around these.
	varying = regexp.MustCompile(` +[0-9.]+([nµm]?s| B| KiB| cache hits)\b| +[0-9.]+%( +[0-9]+,[0-9]+)?| +`)
)

// TestTheManual runs the manual's examples in order, and compares what they print.
func TestTheManual(t *testing.T) {
	t.Parallel()
	page, err := os.ReadFile("../../docs/kvctl.md")
	require.NoError(t, err)
	for _, cmd := range allCommands()[0].Commands() {
		require.Contains(t, string(page), "`"+cmd.Name(), "the manual leaves a command out")
	}
	blocks := consoleBlock.FindAllStringSubmatch(string(page), -1)
	require.NotEmpty(t, blocks)
	dir := t.TempDir()
	for _, block := range blocks {
		for _, example := range prompt.Split(block[1], -1)[1:] {
			if line, want, _ := strings.Cut(example, "\n"); !needsMissingLDB(line) {
				got, status := inShell(t, dir, line)
				require.Equal(t, exit.Done, status, "%s\n%s", line, got)
				require.Equal(t, varying.ReplaceAllString(strings.TrimSpace(want), " "), varying.ReplaceAllString(strings.TrimSpace(got), " "), "%s\n%s", line, got)
			}
		}
	}
}

// TestTheHelpsExamples runs those of each command that works on a store, in a folder with the files that they name.
func TestTheHelpsExamples(t *testing.T) {
	t.Parallel()
	if testing.Short() {
		t.Skip("the scripts run the same commands")
	}
	files := t.TempDir()
	out, status := inShell(t, files, `set -e
		printf 'id,email,name\n1,a@example.com,Ada\n' > users.csv
		printf 'PNG' > logo.png
		echo '{"event_id":1}' | gzip > events.jsonl.gz
		printf 'greeting\nlogo\nid\\x00\\x07\n' | kvctl import store - --format lines --escaped
		kvctl backup store monday.bak`)
	require.Equal(t, exit.Done, status, out)
	if haveLDB() {
		out, status = inShell(t, files, "ldb --db=rocks --create_if_missing put a b")
		require.Equal(t, exit.Done, status, out)
	}
	for _, cmd := range allCommands()[0].Commands() {
		if cmd.GroupID == commandGroups[len(commandGroups)-1].title || cmd.Name() == "watch" { // these take long, and have their own tests
			continue
		}
		dir := filepath.Join(t.TempDir(), "files")
		require.NoError(t, os.CopyFS(dir, os.DirFS(files)))
		for line := range strings.Lines(cmd.Example) {
			if !needsMissingLDB(line) {
				out, status := inShell(t, dir, line)
				require.Equal(t, exit.Done, status, "%s\n%s", line, out)
			}
		}
	}
}
