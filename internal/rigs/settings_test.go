package rigs

import (
	"log"
	"os"
	"strconv"
	"testing"
	"time"

	"github.com/tamisdb/tamis/internal/testkit"
)

// The package comment says what these do.
var (
	soakTime     = setting("TAMIS_SOAK", time.ParseDuration)
	onlySeed     = setting("TAMIS_SEED", parseSeed)
	memoryKeys   = setting("TAMIS_MEMORY_KEYS", strconv.Atoi)
	allEncrypted = setting("TAMIS_ENCRYPTED", strconv.ParseBool)
)

func parseSeed(text string) (uint64, error) { return strconv.ParseUint(text, 10, 64) }

func setting[T any](variable string, parse func(string) (T, error)) (value T) {
	text := os.Getenv(variable)
	if text == "" {
		return value
	}
	value, err := parse(text)
	if err != nil {
		log.Fatalf("%s: %v", variable, err)
	}
	return value
}

func soaking() bool { return soakTime > 0 }

// depth chooses how much of something to do: under -race or -short, by default, and in the soak.
func depth[T any](light, quick, full T) T {
	switch {
	case soaking() || onlySeed != 0:
		return full
	case testkit.Race || testing.Short():
		return light
	}
	return quick
}
