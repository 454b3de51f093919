package cache

// An Owner has a Cache. A public type can embed it to share that with the
// store's other packages, through Of, and export nothing for the purpose.
type Owner struct{ cache *Cache }

// OwnerOf returns an Owner of c.
func OwnerOf(c *Cache) Owner { return Owner{c} }

func (o *Owner) owned() *Cache { return o.cache }

// Of returns the Cache of anything that embeds an Owner.
func Of(owner interface{ owned() *Cache }) *Cache { return owner.owned() }
