# Tests in inside/ run in one lab. Those in outside/ start labs of their own, as a user would, and
# those in users/ share one.
PYTEST := $(PYTHON) -m pytest $(PYTEST_FLAGS)
PIP_INSTALL := $(PYTHON) -m pip install --quiet --root-user-action=ignore --no-warn-conflicts --target

.PHONY: test-system test-clients test-programs test-schema user-programs
test-programs: all $(TEST_GUESTS) build/tests/python

# Debian has neither of these, so they come from PyPI, into the cache.
WEBHOOK_LIBRARY := standardwebhooks==1.0.0
SCHEMATHESIS := schemathesis==3.39.16

build/tests/python:
	$(call step,GEN) folder=$$(tools/cache-dir)/$(WEBHOOK_LIBRARY); { [ -e "$$folder" ] || \
		$(PIP_INSTALL) "$$folder" --no-deps $(WEBHOOK_LIBRARY); } && \
		ln -sfn "$$folder" $@

# The SDKs as users get them, what drives the browser, and the official MCP client.
user-programs: test-programs $(addprefix build/tests/,sdk-python sdk-node playwright mcp \
	e2b-new e2b-old e2b-node)

build/tests/playwright: PACKAGE := playwright==1.56.0
build/tests/mcp: PACKAGE := mcp==2.4.1
# E2B's SDKs: the newest, and the oldest that an agent framework asks for.
build/tests/e2b-new: PACKAGE := e2b==2.68.0 e2b-code-interpreter==2.11.15
build/tests/e2b-old: PACKAGE := e2b==2.31.0 e2b-code-interpreter==2.8.1
build/tests/playwright build/tests/mcp build/tests/e2b-new build/tests/e2b-old:
	$(call step,GEN) folder=$$(tools/cache-dir)/$$(echo $(PACKAGE) | tr ' ' +); \
		{ [ -e "$$folder" ] || $(PIP_INSTALL) "$$folder" $(PACKAGE); } && ln -sfn "$$folder" $@

E2B_FOR_NODE := e2b@2.62.1 @e2b/code-interpreter@2.9.1
build/tests/e2b-node:
	$(call step,GEN) folder=$$(tools/cache-dir)/$$(echo $(E2B_FOR_NODE) | tr ' /' ++); \
		{ [ -e "$$folder/node_modules" ] || \
		npm install --silent --no-audit --prefix "$$folder" $(E2B_FOR_NODE); } && ln -sfn "$$folder" $@

# Real clients and servers of gRPC and WebSockets.
STREAM_LIBRARIES := grpcio==1.68.1 websockets==14.1
build/tests/streams:
	$(call step,GEN) folder=$$(tools/cache-dir)/$$(echo $(STREAM_LIBRARIES) | tr ' ' +); \
		{ [ -e "$$folder" ] || $(PIP_INSTALL) "$$folder" $(STREAM_LIBRARIES); } && \
		ln -sfn "$$folder" $@

# An S3 server and Kubernetes. Without micromamba, their tests are skipped.
CONDA_PACKAGES := garage=2.2.0 kubernetes-server=1.34 kubernetes-client=1.34 etcd kubernetes-helm
build/tests/conda:
	$(call step,GEN) folder=$$(tools/cache-dir)/conda-$$(echo $(CONDA_PACKAGES) | cksum | cut -d' ' -f1); \
		! command -v micromamba >/dev/null || { { [ -e "$$folder/bin/garage" ] || \
		micromamba create -q -y -p "$$folder" -c conda-forge $(CONDA_PACKAGES); } && ln -sfn "$$folder" $@; }

build/tests/sdk-python: $(SDK_WHEEL)
	$(call step,GEN) rm -rf $@ && $(PIP_INSTALL) $@ $<

build/tests/sdk-node: $(SDK_TARBALL)
	$(call step,GEN) rm -rf $@ && npm install --silent --no-audit --prefix $@ ./$<

test-schema: all
	@folder=$$(tools/cache-dir)/$(SCHEMATHESIS); { [ -x "$$folder/bin/schemathesis" ] || \
		{ $(PYTHON) -m venv "$$folder" && "$$folder/bin/pip" install --quiet $(SCHEMATHESIS); }; } && \
		PATH="$$folder/bin:$$PATH" tests/system/check-schema

# cached_image,NAME,RECIPE: a link into the cache, since building an image takes minutes.
cached_image = $(call step,GEN) image=$$(tools/cache-dir)/$(1)-$$(cat $^ | cksum | cut -d' ' -f1).tar; \
	{ [ -e "$$image" ] || $< $(2) "$$image"; } && ln -sf "$$image" $@ && touch "$$image"

build/tests/clients.tar: tools/build-image tests/system/clients.sh
	$(call cached_image,clients,tests/system/clients.sh)

build/tests/go-fetch: tests/system/harness/go-fetch/main.go
	$(call step,GO) CGO_ENABLED=0 go build -o $@ $<

build/tests/desktop.tar: tools/recipes/sandboxer-desktop tools/recipes/desktop.jwmrc
build/tests/interpreter.tar: $(wildcard tools/recipes/interpreter/*.py tools/recipes/interpreter/*.cjs)
build/tests/%.tar: tools/build-image tools/recipes/%.sh
	$(call cached_image,$*,$*)

OUTER_TESTS := $(sort $(wildcard tests/system/outside/test_*.py tests/system/users/test_*.py))
# Those of them that start no lab.
CLIENT_TESTS := $(filter %_rules.py,$(OUTER_TESTS)) $(patsubst %,tests/system/outside/test_%.py, \
	config_file hostile_copy jwt make_install restrictions)

# The oldest build whose state folder must still open. Without it, that test is skipped.
OLDEST_RELEASE := d224c02

.PHONY: build/tests/oldest-release
build/tests/oldest-release: build/kernel/version
	$(call step,GEN) rm -f $@ && folder=$$(tests/system/build-release $(OLDEST_RELEASE)) && \
		{ [ -z "$$folder" ] || ln -s "$$folder" $@; }

FULL_NEEDS := build/tests/code.tar build/tests/conda

test-system: user-programs $(if $(FULL),$(FULL_NEEDS) build/tests/oldest-release)
	tools/lab $(PYTEST) $(if $(FULL),--full) tests/system/inside
	$(PYTEST) $(if $(FULL),--full) $(filter-out $(CLIENT_TESTS),$(OUTER_TESTS))

test-clients: user-programs
	$(PYTEST) $(if $(FULL),--full) $(CLIENT_TESTS)

# These need no lab, which keeps about one CPU busy, so they run beside it and yield to it.
NATIVE_SUITES := test-unit test-fuzz test-image test-inspect test-rules test-clients \
	$(if $(FULL),test-tsan test-rules-tsan test-rules-postgres coverage)

.PHONY: test-native
test-native: user-programs
	@nice $(MAKE) $(NATIVE_SUITES) >build/$@.log 2>&1; status=$$?; cat build/$@.log; exit $$status

test:
	@tools/install-deps test
	@$(MAKE) test-native test-system

.PHONY: test-long
# Installing it would start a service.
build/tests/containerd:
	$(call step,GEN) own=$$(tools/borrow-program bookworm containerd containerd \
		containernetworking-plugins) && ln -sfn "$$(dirname "$$own")" $@

test-long: user-programs image $(FULL_NEEDS) \
		$(patsubst %,build/tests/%.tar,debian builder interpreter desktop clients docker) \
		$(addprefix build/tests/,go-fetch streams containerd)
	tools/lab $(PYTEST) --full --long -m long tests/system/inside
	$(PYTEST) --full --long -m long $(OUTER_TESTS)

test-all:
	@$(MAKE) test FULL=1
	@$(MAKE) test-arm64
