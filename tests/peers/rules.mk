# The controllers that `make bench` measures trimtab against. Run from the repository's root.

PEERS := tests/peers
PEERS_OUT := target/peers
PEERS_GO := cd $(PEERS)/go && GOFLAGS="$$(go env GOFLAGS) -trimpath" go
PEERS_CARGO := --locked --manifest-path $(PEERS)/kube-rs/Cargo.toml --target-dir $(PEERS_OUT)/cargo
PEERS_KOPF := $(PEERS_OUT)/kopf/installed
PEERS_RUFF := --config guest-sdk/python/ruff.toml --no-cache $(PEERS)/kopf

.PHONY: peers peers-lint

peers: $(PEERS_KOPF)
	$(PEERS_GO) build -o '$(CURDIR)/$(PEERS_OUT)/' ./controller-runtime ./kooper ./seed
	cargo build $(PEERS_CARGO) --release

$(PEERS_KOPF): $(PEERS)/kopf/requirements.txt
	test -d $(@D) || python3 -m venv $(@D)
	$(@D)/bin/python -m pip install --quiet -r $<
	@touch $@

lint: peers-lint

# Nothing is linked or optimised here.
peers-lint: $(PEERS_KOPF) $(PYTHON_TOOLS)
	@unformatted=$$(gofmt -s -l $(PEERS)/go) && test -z "$$unformatted" || { echo "run gofmt -s -w on: $$unformatted"; exit 1; }
	$(PEERS_GO) mod tidy -diff
	$(PEERS_GO) vet ./...
	cargo fmt --manifest-path $(PEERS)/kube-rs/Cargo.toml --check
	cargo clippy $(PEERS_CARGO) -- -D warnings
	$(PYTHON) -m ruff format --check $(PEERS_RUFF)
	$(PYTHON) -m ruff check $(PEERS_RUFF)
	$(PYTHON) -m mypy --config-file guest-sdk/python/mypy.ini --cache-dir $(PEERS_OUT)/mypy \
	  --python-executable $(PEERS_OUT)/kopf/bin/python $(PEERS)/kopf
