# The long runs of docs/reliability.md. None of them is part of `make test`.

TRIMTAB_SEEDS ?= 5
SOAK_MINUTES ?= 20

.PHONY: faults soak sabotage

faults: host rust-modules
	TRIMTAB_SEEDS=$(TRIMTAB_SEEDS) cargo test --workspace --test blackbox -- $(or $(ONLY),faults::) --test-threads=3 --show-output

soak: host rust-modules
	cargo test --workspace --bench soak -- $(SOAK_MINUTES)

sabotage: host rust-modules
	tests/soak/sabotage.sh $(ONLY)
