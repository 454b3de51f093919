package console

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

func TestProgressLine(t *testing.T) {
	p := Progress{Label: "Importing", total: 4096, unit: render.Bytes}
	p.Add(1024)
	require.Equal(t, "Importing  ██████░░░░░░░░░░░░░░░░░░   25%  1.0 KiB  3s", p.line(3*time.Second))
}
