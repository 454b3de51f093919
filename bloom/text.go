package bloom

import (
	"encoding/base64"
	"fmt"
)

// MarshalText takes its filter by value, or else encoding/json would write {}
// for one that has no address. So all that changes in a filter lies behind a pointer.

// MarshalText returns the filter's encoding in base64, which is its form in JSON and XML.
func (f Filter) MarshalText() ([]byte, error) { return marshalText(&f) }

// UnmarshalText is UnmarshalBinary for what MarshalText returns. Text that is not base64 gives [ErrFormat].
func (f *Filter) UnmarshalText(text []byte) error { return unmarshalTextInto(f, text) }

// MarshalText is as [Filter.MarshalText].
func (c Counting) MarshalText() ([]byte, error) { return marshalText(&c) }

// UnmarshalText is as [Filter.UnmarshalText].
func (c *Counting) UnmarshalText(text []byte) error { return unmarshalTextInto(c, text) }

// MarshalText is as [Filter.MarshalText].
func (c Cuckoo) MarshalText() ([]byte, error) { return marshalText(&c) }

// UnmarshalText is as [Filter.UnmarshalText].
func (c *Cuckoo) UnmarshalText(text []byte) error { return unmarshalTextInto(c, text) }

// MarshalText is as [Filter.MarshalText].
func (g Growing) MarshalText() ([]byte, error) { return marshalText(&g) }

// UnmarshalText is as [Filter.UnmarshalText].
func (g *Growing) UnmarshalText(text []byte) error { return unmarshalTextInto(g, text) }

// MarshalText is as [Filter.MarshalText].
func (r Rotating) MarshalText() ([]byte, error) { return marshalText(&r) }

// UnmarshalText is as [Filter.UnmarshalText].
func (r *Rotating) UnmarshalText(text []byte) error { return unmarshalTextInto(r, text) }

func marshalText(set Set) ([]byte, error) {
	data, err := marshal(set)
	if err != nil {
		return nil, err
	}
	return base64.StdEncoding.AppendEncode(nil, data), nil
}

func unmarshalTextInto[T any, P pointerTo[T]](dst P, text []byte) error {
	data, err := base64.StdEncoding.AppendDecode(nil, text)
	if err != nil {
		return fmt.Errorf("%w: not a filter as text: %w", ErrFormat, err)
	}
	return unmarshalInto(dst, data)
}
