# Every cargo command here selects the whole workspace, so that all share one set of features and
# the code compiles once. `make help` lists the targets.

CARGO ?= cargo
# CI passes --locked.
CARGO_FLAGS ?=
WORKSPACE = --workspace $(CARGO_FLAGS)

# Test targets that need a store server. Any other tests/NAME.rs or tests/NAME/main.rs is quick.
STORE_TESTS = stores redis faults ops dashboard deploy
TEST_FILES = $(wildcard $(foreach crate,* */*,$(crate)/tests/*.rs $(crate)/tests/*/main.rs))
TESTS = $(sort $(notdir $(basename $(TEST_FILES:/main.rs=))))
QUICK_TESTS = $(filter-out $(STORE_TESTS),$(TESTS))

.NOTPARALLEL:
.PHONY: help build servers test test-quick lint

help: ## List the targets
	@sed -n 's/^\([a-z-]*\):.*## /\1|/p' $(MAKEFILE_LIST) | awk -F '|' '{ printf "%-14s%s\n", $$1, $$2 }'

build: ## Build the binaries, the examples and the tests
	$(CARGO) build $(WORKSPACE) --all-targets

servers: ## Install the store servers that are missing
	scripts/install-servers

test: servers build ## Run every test, against real stores
	$(CARGO) test $(WORKSPACE) --no-fail-fast

test-quick: build ## Run the Rust tests that need no store server
	$(CARGO) test $(WORKSPACE) --lib --bins $(addprefix --test ,$(QUICK_TESTS))
	$(CARGO) test $(WORKSPACE) --doc

lint: ## Check formatting, lints and API docs
	$(CARGO) fmt --all --check
	$(CARGO) clippy $(WORKSPACE) --all-targets -- -D warnings
	RUSTDOCFLAGS="-D warnings" $(CARGO) doc $(WORKSPACE) --no-deps

# To join in, add a target with a `## description`, and a line such as `test: test-python`.
