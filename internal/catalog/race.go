//go:build race

package catalog

// Checking a version visits every table, so only race builds do it.
const checksInvariants = true
