package bucket

// Split returns the buckets that have one of the store's keys, the outermost first, and
// the key as the innermost has it. A key that is in no bucket comes back whole.
func Split(key []byte) (names []string, own []byte) {
	prefixLen := PrefixLen(key)
	if prefixLen == 0 {
		return nil, key
	}
	name, rest, more := cutName(key[len(marker):])
	for more {
		names = append(names, string(name))
		name, rest, more = cutName(rest)
	}
	return names, key[prefixLen:]
}
