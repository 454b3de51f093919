//go:build !unix

package source

import "errors"

func (s *Store) lock(string) error {
	return errors.New("on this system kvmigrate reads only bbolt; run it on Linux or macOS")
}
