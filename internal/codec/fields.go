package codec

import "iter"

// A Tag names a field that a format may or may not have. An odd tag is one that a
// reader must know. An even one may be skipped.
type Tag uint64

// Skippable reports whether a reader that does not know the tag may go on.
func (t Tag) Skippable() bool { return t%2 == 0 }

// A Field is a tag and a string.
type Field struct {
	Tag   Tag
	Value []byte
	// Whole is the field as it is stored, with its tag and length.
	Whole []byte
}

// AppendField appends a tag and a string.
func AppendField(dst []byte, tag Tag, value []byte) []byte {
	return AppendBytes(AppendUints(dst, uint64(tag)), value)
}

// Fields yields the rest of the input as fields, which point into it.
func (d *Decoder) Fields() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for len(d.Rest) > 0 {
			start := d.Rest
			f := Field{Tag: Tag(d.Uint()), Value: d.Bytes()}
			f.Whole = start[:len(start)-len(d.Rest)]
			if d.Bad || !yield(f) {
				return
			}
		}
	}
}
