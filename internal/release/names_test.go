package release

import (
	"os"
	"path"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
)

// The listings of the present code. A test beside each keeps it equal to the code.
const (
	exportsListing = "internal/release/testdata/exports.txt"
	kvctlListing   = "cmd/kvctl/testdata/surface.golden"
	metricsListing = "contrib/tamisprom/testdata/metrics.txt"
)

// breaksOf gives, for each listing, what its present text breaks of its released text.
var breaksOf = map[string]func(released, present string) []string{
	exportsListing: func(released, present string) []string {
		was, is := linesOf(released), linesOf(present)
		return append(lost(was, is), forbiddenMembers(was, is)...)
	},
	kvctlListing:   func(released, present string) []string { return lost(kvctlFacts(released), kvctlFacts(present)) },
	metricsListing: func(released, present string) []string { return lost(metricFacts(released), metricFacts(present)) },
}

func TestReleasedNamesStay(t *testing.T) {
	for listing, breaks := range breaksOf {
		present := readText(t, path.Join(repository, listing))
		for _, release := range releases {
			assert.Empty(t, breaks(releasedText(t, release.name, listing), present), "%s since the %s release", listing, release.name)
		}
	}
}

// A new field that is a slice, a map or a function would break == and map keys.
func TestGrowingStructsStayComparable(t *testing.T) {
	for _, typ := range []reflect.Type{
		reflect.TypeFor[tamis.Options](),
		reflect.TypeFor[tamis.BlobStats](),
		reflect.TypeFor[tamis.EncryptionStats](),
		reflect.TypeFor[tamis.FilterStats](),
		reflect.TypeFor[tamis.LevelStats](),
		reflect.TypeFor[tamis.MemoryStats](),
		reflect.TypeFor[tamis.ReaderStats](),
		reflect.TypeFor[tamis.StallStats](),
		reflect.TypeFor[tamis.WorkStats](),
		reflect.TypeFor[tamis.WriteStats](),
	} {
		assert.True(t, typ.Comparable(), typ.Name())
	}
}

func readText(t *testing.T, name string) string {
	data, err := os.ReadFile(name)
	require.NoError(t, err)
	return string(data)
}

func releasedText(t *testing.T, release, listing string) string {
	return readText(t, path.Join("testdata", release, path.Base(listing)))
}

func linesOf(text string) []string { return strings.Split(strings.TrimSuffix(text, "\n"), "\n") }

func lost(released, present []string) (breaks []string) {
	for _, fact := range released {
		if !slices.Contains(present, fact) {
			breaks = append(breaks, "changed or gone: "+fact)
		}
	}
	return breaks
}

var (
	memberLine    = regexp.MustCompile(`^(\S+ type .+? (?:struct|interface)), `)
	growingStruct = regexp.MustCompile(`^tamis: type (Options|\w*Stats) struct$`)
)

// forbiddenMembers finds the new fields and methods of released types that may gain
// none. Only sealed interfaces, Options and the Stats types may. Fields are listed
// with their positions, so one that is not added at the end changes a released line.
func forbiddenMembers(released, present []string) (breaks []string) {
	for _, line := range present {
		match := memberLine.FindStringSubmatch(line)
		if match == nil || slices.Contains(released, line) {
			continue
		}
		owner := match[1]
		sealed := slices.Contains(released, owner+" (sealed)")
		isReleased := sealed || slices.Contains(released, owner)
		mayGrow := growingStruct.MatchString(owner) || sealed && strings.HasSuffix(owner, " interface")
		if isReleased && !mayGrow {
			breaks = append(breaks, "added to a fixed type: "+line)
		}
	}
	return breaks
}

var (
	commandPath  = regexp.MustCompile(`^kvctl( [a-z][a-z-]*)*`)
	argumentName = regexp.MustCompile(`[A-Z][A-Z|]*`)
	flagLine     = regexp.MustCompile(`^\t(--\S+)(?: -\S)? (\S+) (".*")$`)
)

// kvctlFacts splits the listing into what a script can rely on, each under its
// command. So a flag may gain a word or a shorthand (none was released with one),
// and an argument a new name.
func kvctlFacts(listing string) (facts []string) {
	var command string
	for _, line := range linesOf(listing) {
		flag := flagLine.FindStringSubmatch(line)
		switch {
		case commandPath.MatchString(line):
			command = commandPath.FindString(line)
			facts = append(facts, argumentName.ReplaceAllString(line, "ARG"))
		case flag != nil:
			name, words, byDefault := command+" "+flag[1], flag[2], flag[3]
			facts = append(facts, name+" defaults to "+byDefault)
			for word := range strings.SplitSeq(words, "|") {
				facts = append(facts, name+" takes "+word)
			}
		default:
			facts = append(facts, command+" prints "+strings.TrimSpace(line))
		}
	}
	return facts
}

// metricFacts pairs each field of Stats with each sample that it moves: a name
// with its labels, a type and a value. So a field may gain a metric.
func metricFacts(listing string) (facts []string) {
	for _, line := range linesOf(listing) {
		field, samples, _ := strings.Cut(line, ":")
		for sample := range slices.Chunk(strings.Fields(samples), 3) {
			facts = append(facts, field+": "+strings.Join(sample, " "))
		}
	}
	return facts
}

func TestNameChecksTellGrowthFromChange(t *testing.T) {
	const get = "kvctl get DIR KEY\n\t--escaped bool \"false\"\n"
	// Each edit replaces old with new in the released listing, or appends new if old is empty.
	type edit struct{ old, new, wantBreak string }
	for listing, edits := range map[string][]edit{
		exportsListing: {
			{"", "tamis: func (*DB) New()\n", ""},
			{"", "tamis: type New struct\ntamis: type New struct,  1 A int\n", ""},
			{"", "tamis: type Options struct, 11 New int\n", ""},
			{"", "tamis: type WorkStats struct,  4 New int\n", ""},
			{"", "tamis: type Reader interface, New func()\n", ""},
			{"", "tamis: type FilterOptions struct,  9 New int\n", "added to a fixed type"},
			{"", "tamis/sstable: type WriterOptions struct, 19 New int\n", "added to a fixed type"},
			{"", "tamis: type DB struct, New int\n", "added to a fixed type"},
			{"", "tamis/vfs: type FS interface, New func()\n", "added to a fixed type"},
			{"", "tamis/entry: type Cursor interface, embedded io.Closer\n", "added to a fixed type"},
			{"type File interface\n", "type File interface (sealed)\n", "type File interface"},
			{"10 Logger", "10 New int\ntamis: type Options struct, 11 Logger", "10 Logger"},
			{"Written Durability = 1", "Written Durability = 3", "const Written"},
			{"tamis: const Synced Durability = 0\n", "", "const Synced"},
		},
		kvctlListing: {
			{"", "kvctl new DIR\n\t--hex bool \"false\"\n", ""},
			{get, get + "\t--new bool \"false\"\n\t.new number\n", ""},
			{"snappy|none", "snappy|new|none", ""},
			{"--reverse bool", "--reverse -r bool", ""},
			{"kvctl check DIR", "kvctl check DIR|FILE", ""},
			{get, "kvctl get DIR KEY\n", "kvctl get --escaped"}, // other commands still have the flag
			{"kvctl get DIR KEY", "kvctl get DIR BUCKET KEY", "kvctl get ARG ARG"},
			{"kvctl compact", "kvctl merge", "kvctl compact"},
			{"snappy|none", "snappy", "--compression takes none"},
			{`none "snappy"`, `none "none"`, "--compression defaults"},
			{".gets number", ".gets string", "kvctl stats prints"},
		},
		metricsListing: {
			{"Stats.Filter.Checks:", "Stats.Filter.Checks: tamis_new COUNTER 8", ""},
			{"tamis_gets_total", "tamis_reads_total", "tamis_gets_total"},
			{"{work=flush}", "{job=flush}", "{work=flush}"},
		},
	} {
		released := releasedText(t, "first", listing)
		for _, e := range edits {
			present := released + e.new
			if e.old != "" {
				require.Contains(t, released, e.old)
				present = strings.Replace(released, e.old, e.new, 1)
			}
			breaks := strings.Join(breaksOf[listing](released, present), "\n")
			if e.wantBreak == "" {
				assert.Empty(t, breaks, e.new)
			} else {
				assert.Contains(t, breaks, e.wantBreak, e.new)
			}
		}
	}
}
