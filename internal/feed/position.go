// Package feed reads a store's commits back from its logs, in order, and keeps the logs that listeners still need.
//
// It does not know how a write becomes durable. A Source tells it how far it may read.
package feed

import (
	"fmt"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
	"github.com/tamisdb/tamis/internal/manifest"
)

// Position is the end of a commit: its last number, and the epoch in which that was given out.
type Position struct{ Epoch, Seq uint64 }

// PositionOf returns that of a write.
func PositionOf(epochs manifest.Epochs, seq uint64) Position { return Position{epochs.Of(seq), seq} }

const startText = "0"

// String ends in a checksum, since a mistyped number would skip commits.
func (p Position) String() string {
	if p == (Position{}) {
		return startText
	}
	text := fmt.Sprintf("%d-%x", p.Seq, p.Epoch)
	return fmt.Sprintf("%s-%04x", text, uint16(codec.Checksum(0, []byte(text))))
}

// ParsePosition takes only what String gives.
func ParsePosition(text string) (Position, error) {
	var p Position
	_, _ = fmt.Sscanf(text, "%d-%x-", &p.Seq, &p.Epoch) // the comparison finds any fault
	if p.String() != text {
		return Position{}, fmt.Errorf("%w: %.60q is not a position", errs.ErrInvalid, text)
	}
	return p, nil
}
