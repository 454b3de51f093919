// Package tamis is an embedded key-value store: an LSM tree whose tables carry
// Bloom filters, so that looking up an absent key rarely touches the disk.
//
// Keys and values are bytes, and keys sort as bytes. The empty key and the
// empty value are ordinary. A key may have 64 KiB, a value 256 MiB, and a batch
// or transaction 1 GiB. While a batch commits it is in memory three times, so a
// 32-bit program runs out of addresses before that limit.
//
// Each write is atomic, and becomes visible only once it is as durable as it
// asked; by default it survives a power cut. After an I/O error a write is
// whole or absent, and may show on reopening. After any other error nothing
// was written.
//
// Start with [Open]. [DB.Put], [DB.Get] and [DB.Iter] do the everyday work,
// [DB.Apply] and [DB.Update] change several keys at once, and [DB.Stats] and
// [DB.Explain] show what the filters save. [DB.Bucket] keeps sets of keys apart,
// [DB.Add] counts, and [DB.Changes] tells of each commit. Package archive backs a store up continuously.
//
// A [DB] and a [Snapshot] are safe for concurrent use. A [Batch], [Iterator] or
// [Tx] belongs to one goroutine at a time.
package tamis
