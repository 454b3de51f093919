package release

import (
	"encoding/json"
	"os/exec"
	"testing"

	"github.com/stretchr/testify/require"
)

// oldestThatWork has the root module's libraries. Raise one only for something that the code needs.
var oldestThatWork = map[string]string{
	"github.com/anishathalye/porcupine": "v0.1.4",
	"github.com/cespare/xxhash/v2":      "v2.2.0",  // assembly for arm64
	"github.com/golang/snappy":          "v0.0.4",  // the same
	"github.com/google/btree":           "v1.1.2",  // BTreeG
	"github.com/klauspost/compress":     "v1.19.2", // the decoder's assembly for arm64
	"github.com/rogpeppe/go-internal":   "v1.12.0", // older ones do not build with this Go
	"github.com/spf13/cobra":            "v1.8.0",  // GetFlagCompletionFunc
	"github.com/spf13/pflag":            "v1.0.7",  // errors with types
	"github.com/stretchr/testify":       "v1.8.0",  // WithinRange
	"golang.org/x/sys":                  "v0.5.0",  // the offset of preadv2 on 32-bit Linux
	"golang.org/x/term":                 "v0.1.0",
	"golang.org/x/text":                 "v0.3.8", // older ones have published vulnerabilities

	// What those require themselves.
	"github.com/davecgh/go-spew":           "v1.1.1",
	"github.com/inconshreveable/mousetrap": "v1.1.0",
	"github.com/pmezard/go-difflib":        "v1.0.0",
	"golang.org/x/tools":                   "v0.1.12",
	"gopkg.in/yaml.v3":                     "v3.0.1",
}

// A program that imports any one package, such as bloom, has its libraries raised to all that go.mod requires.
func TestImportersKeepTheirOldLibraries(t *testing.T) {
	output, err := exec.Command("go", "mod", "edit", "-json").Output()
	require.NoError(t, err)
	var module struct {
		Require []struct{ Path, Version string }
	}
	require.NoError(t, json.Unmarshal(output, &module))
	required := map[string]string{}
	for _, library := range module.Require {
		required[library.Path] = library.Version
	}
	require.Equal(t, oldestThatWork, required)
}
