package engine

import "github.com/tamisdb/tamis/internal/seal"

// Encryption is as in the root package.
type Encryption struct {
	Encrypted               bool
	PlainBytes, OldKeyBytes int64
}

// encryptionOf visits every table, so a store without keys skips it.
func (e *Engine) encryptionOf(v *view) (s Encryption) {
	if e.Config.Keys == nil {
		return s
	}
	s.Encrypted = v.Header.SealedFrom != 0
	count := func(key seal.KeyID, bytes int64) {
		switch key {
		case e.Config.Keys.First():
		case 0:
			s.PlainBytes += bytes
		default:
			s.OldKeyBytes += bytes
		}
	}
	count(v.Header.Source.Key, v.Header.Source.Bytes)
	for t := range v.Tables() {
		count(t.Key.KeyID(), t.Bytes)
	}
	for _, b := range v.Blobs.All {
		count(b.Key.KeyID(), b.Bytes)
	}
	for _, l := range v.History.Logs {
		count(l.Key, l.Bytes)
	}
	for _, l := range v.layers {
		count(l.replayedKey, l.replayedBytes)
	}
	return s
}

// keyOf returns the key that a layer's log is under.
func (e *Engine) keyOf(l *layer) seal.KeyID {
	if l.replayedBytes > 0 {
		return l.replayedKey
	}
	return e.Config.Keys.First()
}
