package main

import (
	"os"
	"path/filepath"
	"strings"
)

// realPath returns an absolute path without links, whose end need not exist. An empty path stays empty.
//
// The system takes "link/.." for the parent of the link's target, and filepath's Join, Clean and Abs take it for ".".
// Abs also starts from $PWD, which may hold links. Both agree on a real path.
func realPath(path string) (string, error) {
	if path == "" {
		return "", nil
	}
	existing, missing := splitAtMissing(path)
	if filepath.IsAbs(existing) || os.IsPathSeparator(existing[0]) || filepath.VolumeName(existing) != "" {
		return filepath.Abs(filepath.Join(existing, missing))
	}
	workDir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	workDir, err = filepath.EvalSymlinks(workDir)
	return filepath.Join(workDir, existing, missing), err
}

// splitAtMissing resolves the links in the longest start of a path that can be looked at, and returns the rest as it is.
func splitAtMissing(path string) (existing, missing string) {
	for path != "" {
		if resolved, err := filepath.EvalSymlinks(path); err == nil {
			return resolved, missing
		}
		parent, name := filepath.Split(strings.TrimRight(filepath.ToSlash(path), "/"))
		if name == "" {
			return path, missing
		}
		path, missing = parent, filepath.Join(name, missing)
	}
	return ".", missing
}
