package sstable

import (
	"slices"

	"github.com/tamisdb/tamis/entry"
	"github.com/tamisdb/tamis/sstable/internal/block"
)

const (
	expiryQuantiles = 16
	expirySamples   = 512
)

// mortality adds up what a table's stale and expiring entries take as stored.
// The zero value has seen none.
type mortality struct {
	staleBytes, expiringBytes int64

	// Of the block that is being built.
	mortals  []mortal
	expiring int // how many of them expire

	// One expiry for each stride of expiring bytes. The stride doubles as needed.
	expiries   []int64
	stride     int64
	nextSample int64
}

// A mortal is an entry that is stale, or else has an expiry.
type mortal struct {
	position int   // in its block
	expiry   int64 // 0 if it is stale
}

// add takes the entry at a position of the block that is being built.
func (m *mortality) add(e *entry.Entry, newKey bool, position int) {
	switch {
	case !newKey || e.Kind == entry.Delete:
		m.mortals = append(m.mortals, mortal{position: position})
	case e.Expiry != 0:
		m.mortals = append(m.mortals, mortal{position, e.Expiry})
		m.expiring++
	}
}

// finishBlock takes that block, decoded and as stored. It looks into it only if its entries differ.
func (m *mortality) finishBlock(content, stored []byte) {
	if len(m.mortals) == 0 {
		return
	}
	var b block.Block
	b.Parse(content)
	size := int64(len(stored))
	switch {
	case len(m.mortals) == b.Len() && m.expiring == 0:
		m.staleBytes += size
	case m.expiring == b.Len() && m.expiringBytes+size <= m.nextSample:
		m.expiringBytes += size
	default:
		m.addEach(costsOf(&b, len(stored), packedPayload(stored)))
	}
	m.mortals, m.expiring = m.mortals[:0], 0
}

func (m *mortality) addEach(c costs) {
	for _, e := range m.mortals {
		start := c.before(e.position)
		size := c.before(e.position+1) - start
		if e.expiry == 0 {
			m.staleBytes += size
		} else {
			m.expiringBytes += size
			m.sample(e.expiry)
		}
	}
}

func (m *mortality) sample(expiry int64) {
	m.stride = max(m.stride, 1)
	for ; m.nextSample < m.expiringBytes; m.nextSample += m.stride {
		if len(m.expiries) == expirySamples {
			for i := range expirySamples / 2 {
				m.expiries[i] = m.expiries[2*i]
			}
			m.expiries, m.stride = m.expiries[:expirySamples/2], 2*m.stride
		}
		m.expiries = append(m.expiries, expiry)
	}
}

func (m *mortality) finish(i *Info) {
	i.StaleBytes, i.ExpiringBytes = m.staleBytes, m.expiringBytes
	slices.Sort(m.expiries)
	for q := 1; q <= expiryQuantiles && len(m.expiries) > 0; q++ {
		i.Expiries = append(i.Expiries, m.expiries[(q*len(m.expiries)-1)/expiryQuantiles])
	}
}
