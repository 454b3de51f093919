// Package bridge gives the module's other packages what lies behind the root package's values, so that the root exports nothing for them.
package bridge

import (
	"github.com/tamisdb/tamis/internal/engine"
	"github.com/tamisdb/tamis/internal/seal"
)

// Root is for *tamis.DB and *tamis.Options, which this package cannot name.
type Root[DB, Options any] struct {
	Engine func(DB) *engine.Engine
	Config func(opts Options, dir string) (engine.Config, error)
	Ring   func(Options) *seal.Ring // of their Keyring
}

var root interface{ isRoot() }

func (Root[DB, Options]) isRoot() {}

// Set is called as the root package starts.
func Set[DB, Options any](r Root[DB, Options]) { root = r }

// Get returns what was set.
func Get[DB, Options any]() Root[DB, Options] { return root.(Root[DB, Options]) }
