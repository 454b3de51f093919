package rows

import (
	"os"

	"github.com/tamisdb/tamis/internal/seal"
)

// pieceBytes of text are sealed together.
const pieceBytes = 64 << 10

// A spool is a temporary file. It is always encrypted, with a key that is stored nowhere, since its text may be for an encrypted store.
type spool struct {
	file    *os.File
	sealer  *seal.Sealer
	key     *seal.Key
	pending []byte
	offset  int64
}

func newSpool() (*spool, error) {
	file, err := os.CreateTemp("", "kvctl-line-")
	if err != nil {
		return nil, err
	}
	s := &spool{file: file}
	s.sealer, s.key, err = seal.Temporary(file.Name())
	if err != nil {
		s.close()
	}
	return s, err
}

func (s *spool) close() {
	_ = s.file.Close() // nothing in it is needed
	_ = os.Remove(s.file.Name())
}

func (s *spool) add(text []byte) error {
	for len(text) > 0 {
		n := min(len(text), pieceBytes-len(s.pending))
		s.pending, text = append(s.pending, text[:n]...), text[n:]
		if len(s.pending) < pieceBytes {
			break
		}
		sealed := s.sealer.SealTail(s.pending, 0, s.offset, nil)
		if _, err := s.file.Write(sealed); err != nil {
			return err
		}
		s.pending, s.offset = sealed[:0], s.offset+int64(len(sealed))
	}
	return nil
}

// readAll returns all the text, which has that size.
func (s *spool) readAll(size int64) ([]byte, error) {
	text, sealed := make([]byte, 0, size), make([]byte, min(s.offset, pieceBytes+seal.TagBytes))
	for offset := int64(0); offset < s.offset; offset += int64(len(sealed)) {
		_, err := s.file.ReadAt(sealed, offset)
		if err == nil {
			text, err = s.key.Open(text, sealed, offset, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	return append(text, s.pending...), nil
}
