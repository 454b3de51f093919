package tamisprom_test

import (
	"flag"
	"fmt"
	"os"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/stretchr/testify/require"

	"github.com/tamisdb/tamis"
	"github.com/tamisdb/tamis/contrib/tamisprom"
	"github.com/tamisdb/tamis/vfs"
)

var update = flag.Bool("update", false, "rewrite testdata/metrics.txt")

func gather(t *testing.T, c prometheus.Collector) (lines []string, sums map[string]float64) {
	registry := prometheus.NewPedanticRegistry()
	require.NoError(t, registry.Register(c))
	families, err := registry.Gather()
	require.NoError(t, err)
	sums = map[string]float64{}
	for _, family := range families {
		for _, m := range family.GetMetric() {
			name, value := family.GetName(), m.GetCounter().GetValue()+m.GetGauge().GetValue()
			sums[name] += value
			for _, label := range m.GetLabel() {
				name += fmt.Sprintf("{%s=%s}", label.GetName(), label.GetValue())
			}
			lines = append(lines, fmt.Sprint(name, " ", family.GetType(), " ", value))
		}
	}
	return lines, sums
}

// eachField visits the numbers, flags, times and lists of names under v.
func eachField(v reflect.Value, path string, visit func(path string, field reflect.Value)) {
	switch {
	case v.Kind() == reflect.Slice && v.Type() != reflect.TypeFor[[]string]():
		for i := range v.Len() {
			eachField(v.Index(i), fmt.Sprintf("%s[%d]", path, i), visit)
		}
	case v.Kind() == reflect.Struct && v.Type() != reflect.TypeFor[time.Time]():
		for i := range v.NumField() {
			eachField(v.Field(i), path+"."+v.Type().Field(i).Name, visit)
		}
	case v.Kind() != reflect.String:
		visit(path, v)
	}
}

// The golden file tells which samples each field of Stats moves when it is 8, 8 seconds
// or 8 names. So it pins every name, type, label and unit, and shows a new field.
func TestEachFieldReachesItsMetric(t *testing.T) {
	stats := tamis.Stats{Levels: make([]tamis.LevelStats, 2)}
	c := tamisprom.NewCollector(func() tamis.Stats { return stats })
	var got strings.Builder
	eachField(reflect.ValueOf(&stats).Elem(), "Stats", func(path string, field reflect.Value) {
		switch field.Interface().(type) {
		case time.Time:
			field.Set(reflect.ValueOf(time.Unix(8, 0)))
		case time.Duration:
			field.SetInt(int64(8 * time.Second))
		case bool:
			field.SetBool(true)
		case []string:
			field.Set(reflect.ValueOf(make([]string, 8)))
		default:
			field.Set(reflect.ValueOf(8).Convert(field.Type()))
		}
		got.WriteString(path + ":")
		lines, _ := gather(t, c)
		for _, line := range lines {
			if !strings.HasSuffix(line, " 0") {
				got.WriteString(" " + line)
			}
		}
		got.WriteString("\n")
		field.SetZero()
	})
	if *update {
		require.NoError(t, os.WriteFile("testdata/metrics.txt", []byte(got.String()), 0o644))
	}
	want, err := os.ReadFile("testdata/metrics.txt")
	require.NoError(t, err)
	require.Equal(t, string(want), got.String())
}

func open(t *testing.T) *tamis.DB {
	db, err := tamis.Open("store", &tamis.Options{FS: vfs.NewMem()})
	require.NoError(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestNamesFollowTheRules(t *testing.T) {
	problems, err := testutil.CollectAndLint(tamisprom.NewCollector(open(t).Stats))
	require.NoError(t, err)
	require.Empty(t, problems)
}

func TestFilterSignalsOfALiveStore(t *testing.T) {
	const keys = 5000
	db := open(t)
	for i := range keys + 1 {
		require.NoError(t, db.Put(fmt.Appendf(nil, "%06d", 2*i), nil))
	}
	require.NoError(t, db.Compact(t.Context(), tamis.Range{}))
	for i := range keys {
		_, err := db.Get(fmt.Appendf(nil, "%06d", 2*i+1))
		require.ErrorIs(t, err, tamis.ErrNotFound)
	}
	require.NoError(t, db.Close()) // a scrape may come late

	_, sums := gather(t, tamisprom.NewCollector(db.Stats))
	wasted := sums["tamis_filter_false_positives_total"]
	require.EqualValues(t, keys, sums["tamis_filter_checks_total"])
	require.EqualValues(t, keys, sums["tamis_filter_skips_total"]+wasted)
	require.InEpsilon(t, sums["tamis_filter_expected_false_positive_ratio"], wasted/keys, 0.5)
}

func TestTwoStoresShareARegistry(t *testing.T) {
	registry := prometheus.NewPedanticRegistry()
	for _, name := range []string{"log", "data"} {
		labelled := prometheus.WrapRegistererWith(prometheus.Labels{"store": name}, registry)
		require.NoError(t, labelled.Register(tamisprom.NewCollector(open(t).Stats)))
	}
	count, err := testutil.GatherAndCount(registry, "tamis_gets_total")
	require.NoError(t, err)
	require.Equal(t, 2, count)
}
