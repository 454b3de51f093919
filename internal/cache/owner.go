package cache

// An Owner is a *sstable.Cache, which this package cannot name.
type Owner interface {
	Usage() (blockBytes, residentBytes int64)
}

// Of returns the Cache inside an Owner, which the store's large values share. Package
// sstable sets it, and so exports nothing for that purpose.
var Of func(Owner) *Cache
