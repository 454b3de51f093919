// Package hidden is what the store uses of vfs, wal and sstable that no other program needs.
// An export could never change again, so those packages hand these parts over here.
//
// They import this package, so it cannot name their types, and takes them as type parameters.
package hidden
