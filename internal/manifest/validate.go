package manifest

import (
	"bytes"
	"fmt"

	"github.com/tamisdb/tamis/internal/seal"
)

// validate says what makes m an impossible store, if anything does.
func (m *Manifest) validate() error {
	if m.Edits != 0 && m.Edits >= m.NextID {
		return fmt.Errorf("edits file %d is not below the next file number, %d", m.Edits, m.NextID)
	}
	if err := m.History.validate(m); err != nil {
		return err
	}
	seen := map[uint64]bool{}
	for level, tables := range m.Levels {
		for i := range tables {
			t := &tables[i]
			switch {
			case t.ID >= m.NextID:
				return fmt.Errorf("table %d is not below the next file number, %d", t.ID, m.NextID)
			case !m.allowsKey(t.ID, t.Key):
				return fmt.Errorf("table %d is not encrypted as the store is", t.ID)
			case seen[t.ID]:
				return fmt.Errorf("table %d is there twice", t.ID)
			case level > 0 && i > 0 && bytes.Compare(tables[i-1].Largest, t.Smallest) >= 0:
				return fmt.Errorf("tables %d and %d of level %d overlap, or are out of order", tables[i-1].ID, t.ID, level)
			}
			seen[t.ID] = true
		}
	}
	return m.validateBlobs(seen)
}

func (m *Manifest) validateBlobs(isTable map[uint64]bool) error {
	isBlob := map[uint64]bool{}
	for i, b := range m.Blobs {
		switch {
		case b.ID >= m.NextID:
			return fmt.Errorf("blob file %d is not below the next file number, %d", b.ID, m.NextID)
		case !m.allowsKey(b.ID, b.Key):
			return fmt.Errorf("blob file %d is not encrypted as the store is", b.ID)
		case isTable[b.ID] || i > 0 && m.Blobs[i-1].ID >= b.ID:
			return fmt.Errorf("blob file %d is there twice, or out of order", b.ID)
		}
		isBlob[b.ID] = true
	}
	for _, tables := range m.Levels {
		for i := range tables {
			for _, use := range tables[i].Values.Uses {
				if !isBlob[use.File] {
					return fmt.Errorf("table %d refers to blob file %d, which is not there", tables[i].ID, use.File)
				}
			}
		}
	}
	return nil
}

// allowsKey keeps a plain manifest, which anyone can forge, from having sealed files read.
func (m *Manifest) allowsKey(id uint64, key seal.Wrapped) bool {
	if key == "" {
		return !m.MustBeSealed(id)
	}
	return m.SealedFrom != 0
}
