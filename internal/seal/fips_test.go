package seal_test

import (
	"crypto/fips140"
	"os"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/internal/seal"
)

func TestUnderFIPSOnlyARingIsRefusedOrWorks(t *testing.T) {
	if !fips140.Enforced() {
		child := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
		child.Env = append(os.Environ(), "GODEBUG=fips140=only")
		output, err := child.CombinedOutput()
		require.NoError(t, err, "%s", output)
		return
	}
	_, err := seal.NewRing(secret(1))
	require.ErrorContains(t, err, "FIPS")

	var exempt *seal.Ring
	fips140.WithoutEnforcement(func() { exempt = ring(t, secret(1)) })
	sealer := exempt.NewSealer()
	sealed := sealer.Seal(nil, []byte("text"), 0, nil)
	plain, err := exempt.Key(sealer.Wrapped(), "file").Open(nil, sealed, 0, nil)
	require.NoError(t, err)
	require.Equal(t, "text", string(plain))
}
