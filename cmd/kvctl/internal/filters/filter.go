// Package filters has the command filter, which works with Bloom filters as files.
package filters

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis/bloom"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/cmdline"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/console"
	"github.com/tamisdb/tamis/cmd/kvctl/internal/render"
)

// NewFilter returns the command filter.
func NewFilter(con *console.Console) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "filter",
		Short: "Size Bloom filters, and work with them as files",
		Long: `Size Bloom filters, and work with them as files, which package bloom reads too.
A filter's "no" is never wrong. Check each "maybe" against the real data.`,
		Example: `  kvctl filter size --keys 1e8 --rate 1%
  kvctl filter build users.txt users.filter
  kvctl filter check users.filter alice bob`,
		RunE: cmdline.HelpOrUnknown,
	}
	cmd.AddCommand(newFilterSize(con), newFilterBuild(con), newFilterCheck(con), newFilterMerge(con), newFilterInfo(con))
	return cmd
}

func warnIfOverfilled(con *console.Console, info bloom.Info) {
	if info.Overfilled {
		con.Warnf(`the filter has more than the %s that it was sized for; its "no" is still right, but comes less often`, render.Counted(info.Capacity, "key"))
	}
}

// formatRate is render.Percent for rates that may be tiny on purpose.
func formatRate(rate float64) string {
	if rate > 0 && rate < 1e-6 {
		return fmt.Sprintf("%.2g", rate)
	}
	return render.Percent(rate)
}
