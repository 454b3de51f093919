//go:build !purego

package lines

// Without AVX2, each function below jumps to its twin in probe.go.
var hasAVX2 = detectAVX2()

// detectAVX2 asks the processor itself, which spares the package a dependency.
func detectAVX2() bool

//go:noescape
func bytesHave(line *[Bytes]byte, x uint32, probes int) bool

//go:noescape
func wordsHave(line *[Words]uint32, x uint32, probes int) bool

// trySetWords rewrites the whole line under its lock, which costs one atomic
// instruction instead of one for each probe. It returns false if the lock is
// taken. Readers need no lock, since no store clears a bit.
//
//go:noescape
func trySetWords(line *[Words]uint32, lock *uint32, x uint32, probes int) bool
