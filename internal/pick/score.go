package pick

import (
	"math"

	"github.com/tamisdb/tamis/internal/version"
)

// A merge gains in three ways. Each is priced in bytes that it is worth writing.
//
// Debt. Newer runs lie on older ones, and there are only six levels to hold them.
// If no byte is to be written more than m times, they can take in at most
// C(m+6, 6) full levels 0 (Bentley and Saxe, "Decomposable searching problems I",
// 1980: the binomial transform). That is the product of 1 + m/level over the levels,
// and it is reached by merging into a level as soon as the merge is at most that
// factor times what lies on it. So the store's size sets m, and each byte that joins
// an older run pays off 1 + m/level bytes. To merge sooner would only write more.
//
// Reads. A run less is a filter less for each get, and a cursor less for each scan.
// A full level 0 is worth writing once for that, and joinGrowth times if it leaves no
// new run. In a quiet store any run is worth writing quietGrowth times.
//
// Space. Each dead byte that is freed is worth a few that are written. A large value is
// freed in two steps: a merge drops its entry, and a collection then moves the live values
// out of its file. The merge writes no value, so the live ones count for little against it.
//
// So a trickle never pays for a rewrite, and a large drop always does.
const (
	joinGrowth  = 1.5
	quietGrowth = 20
	// keyWorthBytes bounds the gain in reads: readers gain a little on each key, and the merge pays for each byte.
	keyWorthBytes = 4 << 10

	// At these prices dead data goes at 40% of the live data around it, or 14% in a quiet store.
	deadPrice      = 2.5
	quietDeadPrice = 7

	// valueWeight is that little. It leaves the collections most of the room for waste.
	valueWeight = 1.0 / 8

	// MaxWaste is how much may be dead or held twice, as a share of the live data. With the
	// tables that jobs are writing, that keeps the tables within 1.7 times the live data.
	MaxWaste = 0.5
	// MaxValueWaste is where writers run out of room, for dead large values. Collections start below MaxWaste.
	MaxValueWaste = 0.6
	// MinStoreFlushes is the smallest store for which that holds.
	MinStoreFlushes = 10
)

// rewrites returns m for a store of that size.
func (p *Policy) rewrites(storeBytes int64) float64 {
	// C(m+6, 6) is (m+1)(m+2)...(m+6) / 6!, and those factors are near their mean.
	const levels, factorial, meanLevel = version.LastLevel, 720, 3.5
	fullLevel0 := float64(max(p.Level0Tables, 1)) * float64(max(p.TableBytes, 1))
	return max(math.Pow(factorial*float64(storeBytes)/fullLevel0, 1.0/levels)-meanLevel, 1)
}

// SpaceScore is the score of freeing deadBytes by writing liveBytes.
func (p *Policy) SpaceScore(deadBytes, liveBytes int64) float64 {
	return p.deadPrice() * float64(deadBytes) / float64(max(liveBytes, 1))
}

func (p *Policy) deadPrice() float64 {
	if p.Quiet {
		return quietDeadPrice
	}
	return deadPrice
}

// orderScore is the gain in debt or in reads of a merge, over its bytes. The two
// are one gain at two prices, so the higher counts.
func (p *Picker) orderScore(m *merge) float64 {
	// Level 0 has room of its own, and owes only as far as it is full.
	moved, level0 := float64(m.upper.Bytes), 0.0
	if m.top == 0 {
		level0 = float64(version.SizeOf(m.seeds).Bytes)
		moved -= level0
		level0 *= min(float64(len(m.seeds))/float64(max(p.Level0Tables, 1)), 1)
	}
	gain := level0
	if m.lower.Tables > 0 {
		gain = max((1+p.rewrites/float64(m.lowerLevel))*(level0+moved), joinGrowth*level0)
	}
	joinsRun := m.lower.Tables > 0 || m.target == version.LastLevel
	if p.Quiet && joinsRun {
		gain = max(gain, min(quietGrowth*float64(m.upper.Bytes), keyWorthBytes*float64(m.upper.Keys)))
	}
	return gain / float64(max(m.size().Bytes, 1))
}

// spaceScore is the gain in space of a merge that goes as deep as one can. If that
// is not the bottom, it is the first leg of the way there, for what its upper tables hide.
func (p *Picker) spaceScore(m *merge) float64 {
	all, beneath := m.size(), p.version.SizeBeneath(m.target, m.span)
	freed := all
	if beneath.Tables > 0 {
		freed = m.upper
	}
	liveValues := max(all.ValueBytes+beneath.ValueBytes-freed.DeadValueBytes, 0)
	dead := freed.DeadBytes + freed.DeadValueBytes
	live := all.Bytes + beneath.Bytes - freed.DeadBytes + int64(valueWeight*float64(liveValues))
	switch {
	case p.Quiet:
	case m.top == 0:
		// Level 0 grows by whole tables, so its merge must start before the one that is too many.
		dead += min(dead/int64(len(m.seeds)), live/MinStoreFlushes)
	case m.top == version.LastLevel:
		// What lies above will have these tables written again soon, so they answer for their share
		// of it. Else they take the gain away from its merge, and it grows to be held twice.
		above := float64(p.version.Totals.Bytes)/float64(p.version.Level(m.top).Totals().Bytes) - 1
		live += int64(above * float64(all.Bytes))
	}
	return p.SpaceScore(dead, live)
}

// Arrears is a level on which more lies than its size allows.
type Arrears struct {
	AllowedBytes, UpperBytes, LevelBytes int64
}

// Arrears compares whole levels, and so visits no table. It leaves out level 0, which is counted in tables.
func (p *Policy) Arrears(v *version.Version) (arrears []Arrears) {
	rewrites := p.rewrites(v.Totals.Bytes)
	var upper int64
	for _, run := range v.Beneath(0) {
		size := run.Totals().Bytes
		if allowed := int64(float64(size) * float64(run.Level) / rewrites); upper > allowed {
			arrears = append(arrears, Arrears{allowed, upper, size})
		}
		upper += size
	}
	return arrears
}

// PendingBytes returns by how much the levels are over their sizes.
func (p *Policy) PendingBytes(v *version.Version) (pending int64) {
	for _, a := range p.Arrears(v) {
		pending = max(pending, a.UpperBytes-a.AllowedBytes)
	}
	if len(v.Level0) >= p.Level0Tables {
		pending += version.SizeOf(v.Level0).Bytes
	}
	return pending
}
