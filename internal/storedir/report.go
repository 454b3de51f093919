package storedir

import (
	"io"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/seal"
)

// WriteReport replaces the writer's counters, and does not sync them. It seals them too, since an error among them may quote a key.
func (d Dir) WriteReport(report []byte) error {
	if sealer := d.Keys.NewSealer(); sealer != nil {
		report = sealer.Seal(sealer.Wrapped().AppendEnvelope(nil), report, seal.EnvelopeBytes, []byte(StatsName))
	}
	if err := d.WriteFile(StatsTemporaryName, report, false); err != nil {
		return err
	}
	return d.FS.Rename(d.Join(StatsTemporaryName), d.Join(StatsName))
}

// ReadReport returns what WriteReport took.
func (d Dir) ReadReport() (report []byte, err error) {
	const maxBytes = 16 << 20
	path := d.Join(StatsName)
	err = d.WithFile(StatsName, func(file io.ReaderAt, size int64) error {
		report = make([]byte, min(size, maxBytes))
		return codec.ReadAt(file, path, report, 0)
	})
	if err != nil || len(report) < seal.EnvelopeBytes {
		return report, err
	}
	wrapped, err := seal.ParseEnvelope(report[:seal.EnvelopeBytes], path, 0)
	if wrapped == "" {
		return report, err
	}
	return d.Keys.Key(wrapped, path).Open(nil, report[seal.EnvelopeBytes:], seal.EnvelopeBytes, []byte(StatsName))
}
