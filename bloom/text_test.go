package bloom

import (
	"bytes"
	"encoding/base64"
	"encoding/gob"
	"encoding/json"
	"encoding/xml"
	"reflect"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"
)

type record[F any] struct {
	Name   string
	Filter F
}

type codec struct {
	marshal   func(any) ([]byte, error)
	unmarshal func([]byte, any) error
}

var gobCodec = codec{
	marshal: func(value any) ([]byte, error) {
		var buf bytes.Buffer
		err := gob.NewEncoder(&buf).Encode(value)
		return buf.Bytes(), err
	},
	unmarshal: func(data []byte, into any) error { return gob.NewDecoder(bytes.NewReader(data)).Decode(into) },
}

var jsonCodec = codec{json.Marshal, json.Unmarshal}

// through returns what arrives at the other end of a codec.
func through[T any](t *testing.T, c codec, sent T) (received T) {
	t.Helper()
	data, err := c.marshal(sent)
	require.NoError(t, err)
	require.NoError(t, c.unmarshal(data, &received))
	return received
}

func requireSurvives[T any, P pointerTo[T]](t *testing.T, set P) {
	// Keys that come after a copy was made are the copy's too.
	byValue := record[T]{"name", *set}
	filled(t, set, 1000)
	arrivals := map[string]P{
		"JSON, alone":   through(t, jsonCodec, set),
		"JSON, pointer": through(t, jsonCodec, record[P]{"name", set}).Filter,
		"JSON, value":   new(through(t, jsonCodec, byValue).Filter),
		"JSON, with &":  &through(t, jsonCodec, &byValue).Filter,
		"JSON, map":     new(through(t, jsonCodec, map[string]T{"a": *set})["a"]),
		"JSON, slice":   &through(t, jsonCodec, []T{*set})[0],
		"gob, alone":    through(t, gobCodec, set),
		"gob, pointer":  through(t, gobCodec, record[P]{"name", set}).Filter,
		"gob, with &":   &through(t, gobCodec, &byValue).Filter,
	}
	type document struct{ Filter T }
	arrivals["XML"] = new(through(t, codec{xml.Marshal, xml.Unmarshal}, document{*set}).Filter)
	for way, arrived := range arrivals {
		require.Equal(t, set.Info(), arrived.Info(), way)
		require.Equal(t, must(set.MarshalBinary()), must(arrived.MarshalBinary()), way)
		add(t, arrived, key(1000))
		requireHolds(t, arrived, 0, 1001)
	}
	_, err := gobCodec.marshal(byValue)
	require.ErrorContains(t, err, "unaddressable")
}

func TestFiltersSurviveInAStruct(t *testing.T) {
	t.Run("one-line", func(t *testing.T) { requireSurvives(t, kinds["one-line"](1000).(*Filter)) })
	t.Run("classic", func(t *testing.T) { requireSurvives(t, kinds["classic"](1000).(*Filter)) })
	t.Run("counting", func(t *testing.T) { requireSurvives(t, kinds["counting"](1000).(*Counting)) })
	t.Run("cuckoo", func(t *testing.T) { requireSurvives(t, kinds["cuckoo"](1000).(*Cuckoo)) })
	t.Run("growing", func(t *testing.T) { requireSurvives(t, kinds["growing"](1000).(*Growing)) })
	t.Run("rotating", func(t *testing.T) { requireSurvives(t, kinds["rotating"](1000).(*Rotating)) })
}

func TestUnusableJSONIsAnErrorAndChangesNothing(t *testing.T) {
	for name, empty := range kinds {
		t.Run(name, func(t *testing.T) {
			set := filled(t, empty(30), 30)
			data := must(set.MarshalBinary())
			require.Equal(t, `"`+base64.StdEncoding.EncodeToString(data)+`"`, string(must(json.Marshal(set))))
			other := kinds["cuckoo"](30)
			if name == "cuckoo" {
				other = kinds["growing"](30)
			}
			for _, c := range []struct {
				input []byte
				want  error
				cause string
			}{
				{[]byte(`""`), ErrCorrupt, "unexpected EOF"},
				{[]byte(`"a filter"`), ErrFormat, "base64"},
				{must(json.Marshal([]byte("a filter"))), ErrFormat, "not a filter"},
				{must(json.Marshal(data[:len(data)-1])), ErrCorrupt, "unexpected EOF"},
				{must(json.Marshal(append(data[:len(data):len(data)], 0))), ErrCorrupt, "follow its end"},
				{must(json.Marshal(other)), ErrMismatch, "the input holds"},
			} {
				err := json.Unmarshal(c.input, set)
				require.ErrorIs(t, err, c.want)
				require.ErrorContains(t, err, c.cause)
			}
			require.ErrorContains(t, json.Unmarshal([]byte("{}"), set), "cannot unmarshal object")
			require.Equal(t, data, must(set.MarshalBinary()))

			_, err := json.Marshal(reflect.ValueOf(set.kind().empty()).Elem().Interface())
			require.ErrorIs(t, err, errZeroValue)
		})
	}
}

// MarshalText copies its receiver, which must not race with a change.
func TestJSONBesideAdds(t *testing.T) {
	for _, empty := range kinds {
		set := filled(t, empty(2000), 100)
		var adding sync.WaitGroup
		adding.Go(func() { eachKey(100, 1900, func(key []byte) { add(t, set, key) }) })
		for range 10 {
			arrived := set.kind().empty()
			require.NoError(t, json.Unmarshal(must(json.Marshal(set)), arrived))
			requireHolds(t, arrived, 0, 100)
		}
		adding.Wait()
	}
}
