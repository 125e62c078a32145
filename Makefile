# Every cargo command here selects the whole workspace, so that all share one set of features and
# the code compiles once. `make help` lists the targets.

CARGO ?= cargo
# CI passes --locked.
CARGO_FLAGS ?=
WORKSPACE = --workspace $(CARGO_FLAGS)

# Test targets that need a server or a tool. Any other tests/NAME.rs or tests/NAME/main.rs is quick.
SERVER_TESTS = stores redis faults ops dashboard deploy benchmark
TEST_FILES = $(wildcard $(foreach crate,* */*,$(crate)/tests/*.rs $(crate)/tests/*/main.rs))
TESTS = $(sort $(notdir $(basename $(TEST_FILES:/main.rs=))))
QUICK_TESTS = $(filter-out $(SERVER_TESTS),$(TESTS))

.NOTPARALLEL:
.PHONY: help build servers test test-rust test-quick faults release bench bench-scale lint lint-rust

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' $(MAKEFILE_LIST) | awk -F '|' '{ printf "%-14s%s\n", $$1, $$2 }'

build: ## Build the binaries, the examples and the tests
	$(CARGO) build $(WORKSPACE) --all-targets

servers: ## Install the servers and tools that are missing
	scripts/install-servers

test: test-rust test-clients ## Run every test, against real stores

test-rust: servers build ## Run the Rust tests
	$(CARGO) test $(WORKSPACE) --no-fail-fast

test-quick: build ## Run the Rust tests that need no server
	$(CARGO) test $(WORKSPACE) --lib --bins $(addprefix --test ,$(QUICK_TESTS))
	$(CARGO) test $(WORKSPACE) --doc

faults: servers build ## Inject over 500 faults, for about a quarter of an hour
	SOLOIST_FAULT_ROUNDS=14 $(CARGO) test $(WORKSPACE) --test faults -- --nocapture

release:
	$(CARGO) build $(WORKSPACE) --release --bin soloist-server --bin bench

bench: servers release ## Compare with direct Redis, PostgreSQL and etcd
	target/release/bench ratios --output target/bench.json

bench-scale: servers release ## Measure memory, crowds and hand-offs
	target/release/bench scale

lint: lint-rust lint-clients lint-scripts ## Run every language's linter and type checker

lint-rust:
	$(CARGO) fmt --all --check
	$(CARGO) clippy $(WORKSPACE) --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc $(WORKSPACE) --no-deps

include scripts/clients.mk
