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

// mortals is those of one block.
type mortals struct {
	entries  []mortal
	expiring int // how many of them expire
}

// add takes the entry at a position of the block.
func (m *mortals) add(e *entry.Entry, newKey bool, position int) {
	switch {
	case !newKey || e.Kind == entry.Delete:
		m.entries = append(m.entries, mortal{position: position})
	case e.Expiry != 0:
		m.entries = append(m.entries, mortal{position, e.Expiry})
		m.expiring++
	}
}

// addBlock takes a block, decoded and as stored. It looks into it only if its entries differ.
func (m *mortality) addBlock(in mortals, content, stored []byte) {
	if len(in.entries) == 0 {
		return
	}
	var b block.Block
	b.Parse(content)
	size := int64(len(stored))
	switch {
	case len(in.entries) == b.Len() && in.expiring == 0:
		m.staleBytes += size
	case in.expiring == b.Len() && m.expiringBytes+size <= m.nextSample:
		m.expiringBytes += size
	default:
		_, c := typeOf(stored)
		m.addEach(in.entries, costsOf(&b, content, payload{bytes: stored[storedHeaderBytes:], codec: c}))
	}
}

func (m *mortality) addEach(entries []mortal, c costs) {
	for _, e := range entries {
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
