# The modules beside the root, which keep their dependencies out of it.
MODULES := contrib cloud kvmigrate examples/cluster bench
GOLANGCI_LINT ?= golangci-lint
# ROCKSDB, if set, is a directory with RocksDB's include/ and lib/. It adds RocksDB to bench.
WITH_ROCKSDB = $(if $(ROCKSDB),CGO_CFLAGS="-O2 -I$(ROCKSDB)/include" CGO_LDFLAGS="-L$(ROCKSDB)/lib -Wl$(comma)-rpath$(comma)$(ROCKSDB)/lib" GOFLAGS=-tags=rocksdb)
comma := ,
# The same for lint, which links no program. Unlike CGO_CFLAGS, these paths do not make Go rebuild the other peers.
SEEING_ROCKSDB = $(if $(ROCKSDB),CPATH=$(ROCKSDB)/include LIBRARY_PATH=$(ROCKSDB)/lib GOFLAGS="$$GOFLAGS -tags=rocksdb")
# For code that is checked and never run.
UNOPTIMIZED := -gcflags='all=-N -l -dwarf=false'
# Long tests that count reads or bytes from one goroutine. Others take the same paths under the race detector.
COUNTING := TestTunedFiltersEarnTheirPlace|TestAbsentKeysRarelyReadFiles|TestPatternedKeysKeepTheRate|TestSizeLevelsOffUnderExpiringWrites|TestPoppingCostsTheSame

.PHONY: test test-modules more-seeds encrypted race portable platforms cross tidy lint install-check bench soak dist

test: test-modules more-seeds encrypted
	go test ./...

test-modules:
	set -e; for module in $(MODULES); do go -C $$module test ./...; done

# The fixed seeds that go test ./... leaves out, to stay quick.
more-seeds:
	go test ./internal/rigs -timeout 30m -run '^Test(PowerCuts|FailedIO|RealKills|BitFlips|Encryption)(InADeepStore)?$$' -more-seeds

# All rigs again, on encrypted stores.
encrypted:
	TAMIS_ENCRYPTED=1 go test -short ./internal/rigs

# The packages that share memory between goroutines. Here and in portable, tests leave vet to lint.
race:
	go test -vet=off -race -short -timeout 30m -skip '$(COUNTING)' . ./archive ./examples/orders ./bloom ./memtable ./internal/cache ./sstable ./vfs ./internal/admin ./internal/catalog ./internal/commit \
		./internal/filepool ./internal/jobs ./internal/ledger ./internal/monitor ./internal/rigs
	go -C contrib test -vet=off -race -short ./guard ./tamisraft

# The heap with thousands of tables is slow to measure, and go test ./... has done it.
portable:
	GOARCH=386 go test -vet=off -short -skip TestMemoryWithManyTables ./...
	go test -vet=off -tags purego -short . ./bloom ./memtable ./sstable/... ./internal/cpu ./internal/lines

platforms:
	.ci/platforms

cross:
	set -e; for target in darwin/arm64 windows/amd64; do \
		GOOS=$${target%/*} GOARCH=$${target#*/} go vet $(UNOPTIMIZED) ./...; done
	set -e; for arch in arm64 arm; do GOOS=linux GOARCH=$$arch go build $(UNOPTIMIZED) .; done

tidy:
	set -e; for module in . $(MODULES); do (cd $$module; "$(CURDIR)/.ci/tidy"); done

lint:
	set -e; for module in . $(filter-out bench,$(MODULES)); do (cd $$module; "$(CURDIR)/.ci/tidy" -diff; go vet ./...; $(GOLANGCI_LINT) run); done
	cd bench && go mod tidy -diff && $(SEEING_ROCKSDB) go vet ./... && $(SEEING_ROCKSDB) $(GOLANGCI_LINT) run

# It compiles each command from nothing, which takes minutes, so it belongs to a release and not to .ci/run.
install-check:
	.ci/install kvmigrate cloud/cmd/kvcloud

bench:
	$(WITH_ROCKSDB) go -C bench run . $(BENCHFLAGS)

# Archives of kvctl, with the manual and the licences of all that is in it. Needs tar, zip and sha256sum.
VERSION ?= $(shell git describe --tags --match 'v*' --always --dirty)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
dist:
	rm -rf dist
	set -e; for target in $(TARGETS); do \
		os=$${target%/*}; arch=$${target#*/}; name=kvctl-$(VERSION)-$$os-$$arch; \
		CGO_ENABLED=0 GOOS=$$os GOARCH=$$arch go build -trimpath -ldflags='-s -X main.distVersion=$(VERSION)' -o dist/$$name/ ./cmd/kvctl; \
		cp -r LICENSE README.md CONTRIBUTING.md docs dist/$$name; \
		for dir in $$(go env GOROOT) $$(GOOS=$$os go list -deps -f '{{with .Module}}{{if not .Main}}{{.Dir}}{{end}}{{end}}' ./cmd/kvctl | sort -u); do \
			echo "==== $${dir##*/}"; cat $$dir/LICENSE*; done > dist/$$name/THIRD-PARTY-LICENSES; \
		if [ $$os = windows ]; then (cd dist && zip -qr $$name.zip $$name); else tar -C dist -czf dist/$$name.tar.gz $$name; fi; \
		rm -r dist/$$name; \
	done
	cd dist && sha256sum kvctl-* > SHA256SUMS

# The rigs at their full sizes, and then with fresh seeds for SOAK.
SOAK ?= 30m
soak:
	TAMIS_SOAK=$(SOAK) go test ./internal/rigs -v -timeout 0
