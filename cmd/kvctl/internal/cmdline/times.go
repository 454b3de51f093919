package cmdline

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/tamisdb/tamis"
)

// Lifetime is the value of --ttl.
type Lifetime time.Duration

// TTLFlag gives a command --ttl.
func TTLFlag(cmd *cobra.Command) *Lifetime {
	var ttl Lifetime
	cmd.Flags().Var(&ttl, "ttl", "expire after this long, as in 90s, 1h30m or 7d")
	return &ttl
}

func (l *Lifetime) Type() string { return "DURATION" }

func (l *Lifetime) String() string {
	if *l == 0 {
		return ""
	}
	return time.Duration(*l).String()
}

func (l *Lifetime) Set(text string) error {
	d, err := time.ParseDuration(text)
	if days, ok := strings.CutSuffix(text, "d"); ok && strings.Trim(days, "0123456789.") == "" {
		if d, err = time.ParseDuration(days + "h"); d > math.MaxInt64/24 {
			return errors.New("it must be under 292 years")
		}
		d *= 24
	}
	if err != nil || d <= 0 {
		return errors.New("it must be a time above 0 with its unit, as in 90s, 1h30m or 7d")
	}
	*l = Lifetime(d)
	return nil
}

func (l *Lifetime) Options() []tamis.WriteOption {
	if *l == 0 {
		return nil
	}
	return []tamis.WriteOption{tamis.TTL(time.Duration(*l))}
}

// Moment is the value of a flag that takes a point in time.
type Moment time.Time

// MomentForms ends the usage of a flag that takes a Moment.
const MomentForms = ": RFC 3339, a local 'YYYY-MM-DD hh:mm[:ss]', or how long ago, as in 90m or 7d"

func (m *Moment) Type() string { return "TIME" }

func (m *Moment) String() string {
	if time.Time(*m).IsZero() {
		return ""
	}
	return time.Time(*m).Format(time.RFC3339Nano)
}

func (m *Moment) Set(text string) error {
	var ago Lifetime
	if ago.Set(text) == nil {
		*m = Moment(time.Now().Add(-time.Duration(ago)))
		return nil
	}
	for _, layout := range []string{time.RFC3339, "2006-01-02T15:04:05", "2006-01-02T15:04"} {
		t, err := time.ParseInLocation(layout, strings.Replace(text, " ", "T", 1), time.Local)
		if err == nil && !t.IsZero() {
			*m = Moment(t)
			return nil
		}
	}
	return errors.New("it must be a time" + MomentForms)
}
