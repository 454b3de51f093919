module github.com/tamisdb/tamis

go 1.26.0

require (
	github.com/anishathalye/porcupine v0.1.4
	github.com/cespare/xxhash/v2 v2.2.0
	github.com/golang/snappy v0.0.4
	github.com/google/btree v1.1.2
	github.com/klauspost/compress v1.19.2
	github.com/rogpeppe/go-internal v1.12.0
	github.com/spf13/cobra v1.8.0
	github.com/spf13/pflag v1.0.7
	github.com/stretchr/testify v1.8.0
	golang.org/x/sys v0.5.0
	golang.org/x/term v0.1.0
	golang.org/x/text v0.3.8
)

require (
	github.com/davecgh/go-spew v1.1.1 // indirect
	github.com/inconshreveable/mousetrap v1.1.0 // indirect
	github.com/pmezard/go-difflib v1.0.0 // indirect
	golang.org/x/tools v0.1.12 // indirect
	gopkg.in/yaml.v3 v3.0.1 // indirect
)
