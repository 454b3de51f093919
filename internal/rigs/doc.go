// Package rigs has only tests. They put the store through power cuts, kills,
// failed I/O, damage, meddlers and tight limits, by its public API, and hold it to the
// promises in docs/safety.md. Most run on a shallow store and on a deep one, where
// they go on until the files show that they have struck amid compactions.
//
// By default they run a quick share with fixed seeds. The environment asks for more:
//
//	TAMIS_SOAK=30m      all at full size, and TestSoak draws fresh seeds for that long
//	TAMIS_SEED=N        one round of the soak again, as its failure printed it
//	TAMIS_MEMORY_KEYS=N TestMemory at each budget with that many keys
//	TAMIS_ENCRYPTED=1   every store is encrypted, and changes its first key from Open to Open
//
// A seed fixes the workload and the faults, but not the order in which goroutines run.
package rigs
