# Firecracker's Go SDK, unmodified, comes from the Go module proxy.
build/tests/go-sdk: $(wildcard tests/go-sdk/*.go tests/go-sdk/go.*)
	$(call step,GO) cd tests/go-sdk && CGO_ENABLED=0 go build -buildvcs=false -o ../../$@

.PHONY: lint-go
lint: lint-go
lint-go:
	@unformatted=$$(gofmt -d tests) && printf %s "$$unformatted" && [ -z "$$unformatted" ]

test-system: $(if $(FULL),build/tests/go-sdk)
