// Package archiver is the archive behind package archive: its objects' names and bytes, and saving,
// restoring, checking and pruning its points. docs/formats.md gives the layout.
//
// A point is a base, which is a backup, or the changes since the point before it, or both. Each is
// one stream, cut into parts. The last part is stored last, and its name says all that a listing needs.
package archiver

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"time"
)

const timeLayout = "20060102T150405.000000000Z"

// A pointID is a point's time, and a random number. So no name is used twice, even if a clock stands still.
type pointID struct {
	time  int64 // in Unix nanoseconds
	nonce uint32
}

func newPointID(time int64) pointID { return pointID{time, rand.Uint32()} }

func (id pointID) Time() time.Time { return time.Unix(0, id.time).UTC() }

func (id pointID) String() string {
	if id == (pointID{}) {
		return "none"
	}
	return fmt.Sprintf("%s-%08x", id.Time().Format(timeLayout), id.nonce)
}

func (id pointID) compare(other pointID) int {
	return cmp.Or(cmp.Compare(id.time, other.time), cmp.Compare(id.nonce, other.nonce))
}

// parsePointID returns the zero ID for a text that is none.
func parsePointID(text string) pointID {
	timeText, nonceText, _ := strings.Cut(text, "-")
	at, timeErr := time.Parse(timeLayout, timeText)
	nonce, nonceErr := strconv.ParseUint(nonceText, 16, 32)
	if timeErr != nil || nonceErr != nil {
		return pointID{}
	}
	return pointID{at.UnixNano(), uint32(nonce)}
}

type kind string

const (
	baseKind    kind = "base"
	changesKind kind = "changes"
)

// A stream is what the name of its last part says.
type stream struct {
	id       pointID
	kind     kind
	parts    int
	bytes    int64 // of all its objects
	store    uint64
	previous pointID // zero for the archive's first point
}

// maxParts is more than any store needs, and bounds what a name can ask for.
const maxParts = 1 << 24

// name returns that of a part, counted from 1.
func (s *stream) name(part int) string {
	if part != s.parts {
		return fmt.Sprintf("%s_%s_%d", s.id, s.kind, part)
	}
	return fmt.Sprintf("%s_%s_%d_%d_%016x_%s", s.id, s.kind, part, s.bytes, s.store, s.previous)
}

func (s *stream) String() string { return s.name(s.parts) }

// parseName returns what an object's name says. Only a last part gives parts, and all that follows it.
func parseName(name string) (s stream, ok bool) {
	fields := strings.Split(name, "_")
	if len(fields) != 3 && len(fields) != 6 {
		return s, false
	}
	// A field that does not parse fails the comparison at the end.
	s.id, s.kind = parsePointID(fields[0]), kind(fields[1])
	part, _ := strconv.Atoi(fields[2])
	if len(fields) == 6 {
		s.parts, s.previous = part, parsePointID(fields[5])
		s.bytes, _ = strconv.ParseInt(fields[3], 10, 64)
		s.store, _ = strconv.ParseUint(fields[4], 16, 64)
	}
	known := s.kind == baseKind || s.kind == changesKind
	return s, known && part > 0 && part <= maxParts && s.bytes >= 0 && s.previous.compare(s.id) < 0 && s.name(part) == name
}

// A later release whose points this one would overlook marks its archive with an object whose name starts so.
const laterFormatPrefix = "tamis_format_"

// endedName is that of an object which says that a store's heir has taken its place.
func endedName(store uint64) string { return fmt.Sprintf("ended_%016x", store) }

// IsObject reports whether a name is that of a point's object, or the mark of a later format.
func IsObject(name string) bool {
	_, ok := parseName(name)
	return ok || strings.HasPrefix(name, laterFormatPrefix)
}
