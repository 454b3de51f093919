// Package bloom answers "might this key be in the set?" from about ten bits a
// key. A "no" is never wrong. A "maybe" is wrong at a rate that you choose, so
// check it against the real data.
//
// [New] makes a [Filter], which suits most uses. [Counting] and [Cuckoo] can
// also delete, [Growing] needs no final size, and [Rotating] forgets old keys.
// [ShapeForRate] and [ShapeForBytes] size a filter without building it.
//
// All kinds share one checksummed encoding, the same on every platform, and
// [Read] opens any of them. It is also what gob carries, and JSON in base64.
// Every method is safe from many goroutines, except ReadFrom, UnmarshalBinary
// and UnmarshalText, which replace the filter. The zero value of a filter is
// only for those to fill: until then it says "maybe" to all keys. A copy made
// by assignment shares its keys with the original, as a map does.
//
// The package knows nothing of the store.
package bloom
