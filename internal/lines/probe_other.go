//go:build !amd64 || purego

package lines

func bytesHave(line *[Bytes]byte, x uint32, probes int) bool {
	return bytesHavePortable(line, x, probes)
}

func wordsHave(line *[Words]uint32, x uint32, probes int) bool {
	return wordsHavePortable(line, x, probes)
}

func trySetWords(line *[Words]uint32, lock *uint32, x uint32, probes int) bool {
	return trySetWordsPortable(line, lock, x, probes)
}
