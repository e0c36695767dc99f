# Each target does its own set-up. They need Rust (rustup), a C compiler and make; the tests and the
# linters also need Go, Python and Node.js, for the SDKs in those languages.

LANGUAGES := go python ts
# Black-box tests mostly wait, so more of them run at once than there are cores.
TEST_THREADS ?= 6

.PHONY: demo demo-postgres test build install lint bench bench-publish host modules tools
# Builds share the cores and cargo's lock, and gain nothing from running side by side.
.NOTPARALLEL:

demo: host rust-modules
	TRIMTAB_BIN=target/debug/trimtab examples/demo.sh

demo-postgres: host rust-modules target/tools/bin/node-stand-in
	tests/tools.sh postgres
	TRIMTAB_BIN=target/debug/trimtab examples/postgres/demo.sh

test: host modules tools rust-guest-test $(LANGUAGES:%=%-test)
	cargo test --workspace --no-fail-fast -- --test-threads=$(TEST_THREADS)

build: modules
	cargo build --workspace --bin trimtab --release

install:
	cargo build --workspace --bin trimtab --release
	install -D target/release/trimtab "$${CARGO_HOME:-$$HOME/.cargo}/bin/trimtab"

lint: tools rust-guest-lint $(LANGUAGES:%=%-lint)
	cargo fmt --all --check
	cargo clippy --workspace --all-targets -- -D warnings

BENCH := cargo bench --workspace --bench bench --profile dev --
# It also takes QUICK, SCALE and SIDES: see docs/performance.md.
bench: build peers tools
	ulimit -n "$$(ulimit -Hn)" && TRIMTAB_BIN=$(CURDIR)/target/release/trimtab $(BENCH) $(ONLY)

bench-publish:
	$(BENCH) --publish

# Always with --workspace: one package alone has other features, and would build wasmtime again.
host:
	cargo build --workspace --bin trimtab

modules: rust-modules $(LANGUAGES:%=%-modules)

tools:
	tests/tools.sh

include modules.mk $(wildcard guest-sdk/*/rules.mk tests/*/rules.mk deploy/rules.mk)
