// Package release has only tests. They hold what a release promises: its
// exports, commands and metrics stay, and what it stored still opens.
//
// testdata/first and testdata/second have each release's lists of names, and the
// SHA-256 of those lists and of its golden files. No flag rewrites anything in them.
package release
