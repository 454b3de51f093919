// Package loss names what an old store may hold and a Tamis store cannot, and counts it.
package loss

import (
	"fmt"
	"maps"
	"slices"
	"strings"
)

// A Kind is a word that --accept takes.
type Kind string

// The kinds, which [Meanings] describes.
const (
	UserMeta         Kind = "user-meta"
	OlderVersions    Kind = "older-versions"
	BannedNamespaces Kind = "banned-namespaces"
	MergeOperands    Kind = "merge-operands"
	RangeKeys        Kind = "range-keys"
	DamagedLog       Kind = "damaged-log"
	EmptyBuckets     Kind = "empty-buckets"
	BucketSequences  Kind = "bucket-sequences"
	TooLarge         Kind = "too-large"
	BucketSpace      Kind = "bucket-space"
)

var meanings = map[Kind]string{
	UserMeta:         "Badger's UserMeta byte is dropped; the key and value are copied",
	OlderVersions:    "only the newest version of a Badger key is copied; this needs no --accept",
	BannedNamespaces: "the keys that Badger's BanNamespace hides are copied, and can be read again",
	MergeOperands:    "a key whose value only your program's merge function can work out is left out",
	RangeKeys:        "Pebble's range keys are left out",
	DamagedLog:       "what a damaged or cut part of a manifest or journal held is left out",
	EmptyBuckets:     "a bbolt bucket with no key at any depth is not listed by Tamis",
	BucketSequences:  "a bbolt bucket's sequence is dropped; keep a counter with Add instead",
	TooLarge:         "a key over 64 KiB, with its buckets' names, or a value over 256 MiB is left out",
	BucketSpace:      "a key that starts as Tamis's bucket keys do is copied, but may show up in a bucket",
}

// needsConsent reports whether a loss stops a run unless it is accepted. Older versions are only named:
// nearly every Badger store has some, its Get returns none of them, and by default its compactions drop them.
func (k Kind) needsConsent() bool { return k != OlderVersions }

// Parse returns the kinds that the words name.
func Parse(words []string) ([]Kind, error) {
	var kinds []Kind
	for _, word := range words {
		if _, known := meanings[Kind(word)]; !known {
			return nil, fmt.Errorf("no loss is called %q; these are:\n%s", word, Meanings())
		}
		kinds = append(kinds, Kind(word))
	}
	return kinds, nil
}

// Meanings describes each kind on a line.
func Meanings() string {
	var lines []string
	for _, kind := range slices.Sorted(maps.Keys(meanings)) {
		lines = append(lines, fmt.Sprintf("  %-17s %s", kind, meanings[kind]))
	}
	return strings.Join(lines, "\n")
}
