MODULES := $(patsubst %/go.mod,%,$(shell find . -name go.mod -not -path '*/testdata/*' | sort))

LINTER_VERSION := v2.15.0
LINTER := $(CURDIR)/bin/$(LINTER_VERSION)/golangci-lint

# each runs a command in every module, and fails at the end if any of them did.
each = @status=0; for module in $(MODULES); do (cd $$module && $(1)) || { echo "failed in $$module"; status=1; }; done; exit $$status

.PHONY: test lint cross bench api dist install-test

# No cache: it misses changes to the files that tests read or build outside their own module.
test:
	$(call each,go test -count 1 -race -timeout 30m ./...)

lint: $(LINTER)
	$(call each,go build ./... && go vet ./... && go mod tidy -diff && $(LINTER) run --allow-parallel-runners ./...)

# cross type-checks the code and tests of the root module for the systems that CI does not run on.
cross:
	for os in darwin windows; do GOOS=$$os go build ./... && GOOS=$$os go vet ./... || exit 1; done

BENCH ?= .
COUNT ?= 1
bench:
	cd bench && go test -run '^$$' -bench '$(BENCH)' -count $(COUNT) -timeout 0

# api adds what is new to api.txt. It never takes a line out.
api:
	cd internal/checks && go test -count 1 -run TestAPI . -args -add

dist:
	scripts/dist.sh

install-test: dist
	scripts/install-test.sh

$(LINTER):
	GOBIN=$(dir $@) go install github.com/golangci/golangci-lint/v2/cmd/golangci-lint@$(LINTER_VERSION)
