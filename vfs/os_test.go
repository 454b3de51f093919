package vfs_test

import (
	"bufio"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/vfs"
)

const childLock = "VFS_TEST_CHILD_LOCK"

func thisProgram() *exec.Cmd {
	if emulator := os.Getenv("TAMIS_EMULATOR"); emulator != "" {
		return exec.Command(emulator, os.Args[0])
	}
	return exec.Command(os.Args[0])
}

// TestMain doubles as two processes: one that takes the lock named in its
// environment, and its child, which lives until its input ends.
func TestMain(m *testing.M) {
	switch name, isHelper := os.LookupEnv(childLock); {
	case !isHelper:
		os.Exit(m.Run())
	case name == "":
		fmt.Println("started")
		_, _ = io.Copy(io.Discard, os.Stdin)
	default:
		held, err := vfs.OS().Lock(name, vfs.Exclusive)
		if err != nil {
			log.Fatal(err)
		}
		defer held.Close()
		child := thisProgram()
		child.Env, child.Stdin, child.Stdout = append(os.Environ(), childLock+"="), os.Stdin, os.Stdout
		fmt.Println(child.Run())
	}
}

func TestLockDiesWithItsProcessWhileAChildLives(t *testing.T) {
	name := filepath.Join(t.TempDir(), "lock")
	input, keepAlive, err := os.Pipe()
	require.NoError(t, err)
	defer input.Close()
	defer keepAlive.Close()
	holder := thisProgram()
	holder.Env, holder.Stdin = append(os.Environ(), childLock+"="+name), input
	output, err := holder.StdoutPipe()
	require.NoError(t, err)
	require.NoError(t, holder.Start())
	lines := bufio.NewScanner(output)
	require.True(t, lines.Scan())
	require.Equal(t, "started", lines.Text())
	require.ErrorIs(t, errOf(vfs.OS().Lock(name, vfs.Shared)), vfs.ErrLocked)

	require.NoError(t, holder.Process.Kill())
	require.Error(t, holder.Wait())
	held, err := vfs.OS().Lock(name, vfs.Exclusive)
	require.NoError(t, err)
	require.NoError(t, held.Close())
}
