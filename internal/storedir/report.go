package storedir

import (
	"cmp"
	"io"

	"github.com/tamisdb/tamis/internal/codec"
	"github.com/tamisdb/tamis/internal/errs"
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

// ReadReport returns what WriteReport took, in a store that is sealed or not.
func (d Dir) ReadReport(sealed bool) (report []byte, err error) {
	const maxBytes = 16 << 20
	path := d.Join(StatsName)
	err = d.WithFile(StatsName, func(file io.ReaderAt, size int64) error {
		report = make([]byte, min(size, maxBytes))
		return codec.ReadAt(file, path, report, 0)
	})
	if err != nil || !sealed {
		return report, err
	}
	wrapped, err := seal.ParseEnvelope(report[:min(len(report), seal.EnvelopeBytes)], path, 0)
	if wrapped == "" {
		return nil, cmp.Or(err, errs.Corrupt(path, 0, NoKey))
	}
	return d.Keys.Key(wrapped, path).Open(nil, report[seal.EnvelopeBytes:], seal.EnvelopeBytes, []byte(StatsName))
}
