//go:build !race

package catalog

const checksInvariants = false
