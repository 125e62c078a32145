# The languages other than Rust. Their tools are installed under target/ and examples/node.

VENV = target/python
MVN = mvn --batch-mode --quiet --file client/java/pom.xml
NODE_TOOLS = examples/node/node_modules/.package-lock.json
export GOBIN = $(CURDIR)/target/tools
export PATH := $(CURDIR)/$(VENV)/bin:$(GOBIN):$(CURDIR)/examples/node/node_modules/.bin:$(PATH)

.PHONY: test-clients lint-clients lint-scripts python-package python-stubs examples

$(VENV)/installed: tests/clients/requirements.txt | servers
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --requirement $<
	touch $@

$(NODE_TOOLS): examples/node/package-lock.json | servers
	npm ci --prefix examples/node --silent

target/tools/grpcurl: | servers
	go install github.com/fullstorydev/grpcurl/cmd/grpcurl@v1.9.3

# Installed as a user would, so that the tests see only what is packaged.
python-package: $(VENV)/installed
	$(VENV)/bin/pip install --quiet ./client/python

python-stubs: $(VENV)/installed ## Generate the Python client's messages from lock.proto
	$(VENV)/bin/python client/python/scripts/generate_wire.py

examples: $(NODE_TOOLS)
	npm run --prefix examples/node --silent build
	cd examples/go && go generate && go build -buildvcs=false

test-clients: servers build python-package examples target/tools/grpcurl ## Test Java, Python, Go, Node and grpcurl
	$(MVN) verify
	$(VENV)/bin/pytest --quiet --numprocesses 3

lint-clients: python-package examples
	$(MVN) checkstyle:check compile
	$(VENV)/bin/ruff check
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/mypy --strict client/python/src client/python/scripts
	$(VENV)/bin/python client/python/scripts/generate_wire.py $(VENV)
	cmp $(VENV)/_wire.py client/python/src/soloist/_wire.py
	cd examples/go && go vet -buildvcs=false . && test -z "$$(gofmt -l main.go)"
	npm run --prefix examples/node --silent lint

lint-scripts: $(NODE_TOOLS)
	shellcheck .ci/run scripts/install-* deploy/container/stage examples/grpcurl/*.sh
	cd server/src/store/redis && for script in swap list history sweep; do \
		cat prelude.lua $$script.lua | luacheck - --quiet --std lua51 --read-globals redis KEYS ARGV --ignore 211 || exit; done
	cd server/src/web/assets && eslint --config $(CURDIR)/examples/node/eslint.config.js --rule 'no-undef: off' refresh.js && \
		tsc --allowJs --checkJs --noEmit --strict --target es2022 refresh.js
	cd proto && buf lint
