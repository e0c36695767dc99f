# The release, and the checks of deploy/ that need no cluster. Run from the repository's root.

TOOLS := target/tools/bin
# `make dist BINARY=FILE` packs that binary, and builds none.
BINARY ?=
DIST ?= target/dist
# Where the image is pushed. The release's chart and manifests name it.
IMAGE_REPOSITORY ?= localhost/trimtab

.PHONY: dist sdk-package deploy-files deploy-lint

dist:
	@command -v helm >/dev/null || tests/tools.sh
	$(if $(BINARY),,cargo build --workspace --bin trimtab --release --locked)
	deploy/dist.sh '$(or $(BINARY),target/release/trimtab)' '$(DIST)' '$(IMAGE_REPOSITORY)'

# Builds the crate from its packed files, which takes minutes. From the SDK's folder, so that Cargo reads the config there.
sdk-package:
	cd guest-sdk/rust && $(GUEST_CARGO) package --locked --allow-dirty

# The copies that Helm and kustomize need, as neither reads outside its folder.
deploy-files: host
	target/debug/trimtab install >deploy/kustomize/trimtab.yaml
	cd host/src/manifests && cp handler-crd.yaml policies.yaml schema-walk.cel $(CURDIR)/deploy/chart/files/

lint: deploy-lint

deploy-lint: tools
	$(TOOLS)/helm lint --strict --quiet deploy/chart
	$(TOOLS)/actionlint
	$(GUEST_CARGO) package --manifest-path guest-sdk/rust/Cargo.toml --locked --allow-dirty --no-verify --no-metadata
	$(TOOLS)/cargo-deny --locked check licenses sources bans
	$(TOOLS)/cargo-deny --locked --manifest-path examples/Cargo.toml check --config deny.toml licenses sources bans
