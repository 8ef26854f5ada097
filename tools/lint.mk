# Debian 12 has no ruff, so the Python checkers come from PyPI, into the cache.
PYTHON_CHECKERS := ruff==0.8.6 mypy==1.14.1 httpx==0.28.1 hatchling==1.27.0 types-PyYAML==6.0.12.20241230
CHECKERS := $(shell tools/cache-dir)/checkers-$(shell echo $(PYTHON_CHECKERS) | cksum | cut -d' ' -f1)
CODE_FOLDERS = $(wildcard lib devices firmware vmm guest-agent api tools tests)
C_FILES = $(shell find $(CODE_FOLDERS) -name '*.[ch]')
SHELL_FILES = $(shell grep -rlE --exclude-dir=node_modules '^\#!/bin/(ba|busybox )?sh' $(CODE_FOLDERS) .ci) \
$(wildcard tools/recipes/*.sh tests/*/*.sh)
WEB_FILES = '{api,tests}/**/*.{ts,js,cjs,mjs,css,html}' eslint.config.js
ARM64_TIDY_TARGETS := $(addprefix tidy/,$(wildcard firmware/device_tree.c */arm64/*.c vmm/*/arm64/*.c))
TIDY_TARGETS := $(sort $(SOURCES:%=tidy/%) $(ARM64_TIDY_TARGETS))

$(CHECKERS)/bin/ruff:
	$(PYTHON) -m venv $(CHECKERS)
	$(CHECKERS)/bin/pip install --quiet $(PYTHON_CHECKERS)

.PHONY: lint-c lint-python lint-web lint-shell lint-docs $(TIDY_TARGETS)
lint: lint-c lint-python lint-web lint-shell lint-docs $(TIDY_TARGETS)

lint-c:
	@clang-format --dry-run --Werror $(C_FILES)
	@$(PYTHON) tools/check_layers.py $(filter-out tests/%,$(C_FILES))

$(ARM64_TIDY_TARGETS): LANGUAGE += --target=aarch64-linux-gnu -isystem /usr/aarch64-linux-gnu/include
$(TIDY_TARGETS): tidy/%: | $(GENERATED)
	@clang-tidy --quiet $* -- $(LANGUAGE) $(WARNINGS) -fno-caret-diagnostics

lint-python: $(CHECKERS)/bin/ruff $(SDK_WHEEL)
	@$(CHECKERS)/bin/ruff check --quiet .
	@$(CHECKERS)/bin/ruff format --quiet --diff .
	@$(CHECKERS)/bin/mypy --no-error-summary tools/lab \
		$(shell find tools -name '*.py' -not -path 'tools/recipes/*') \
		api/core/describe.py api/core/execute/runner.py
	@$(CHECKERS)/bin/mypy --no-error-summary --ignore-missing-imports --allow-subclassing-any \
		tools/recipes/interpreter
	@MYPYPATH=api/sdk/python $(CHECKERS)/bin/mypy --no-error-summary api/sdk/python api/sdk/examples/*.py

# Building the SDK generates the types that the dashboard uses too.
lint-web: $(SDK_TARBALL)
	@node_modules/.bin/prettier --log-level=warn --check $(WEB_FILES)
	@node_modules/.bin/eslint --max-warnings=0 api tests
	@node_modules/.bin/tsc -p api/dashboard
	@node_modules/.bin/tsc -p api/core/execute
	@node_modules/.bin/tsc -p api/sdk/typescript/generate

lint-shell:
	@shellcheck $(SHELL_FILES)

lint-docs:
	@$(PYTHON) tools/check_links.py $(wildcard *.md docs/*/*.md)

format: $(CHECKERS)/bin/ruff build/node-modules.stamp
	node_modules/.bin/prettier --log-level=warn --write $(WEB_FILES)
	@clang-format -i $(C_FILES)
	$(CHECKERS)/bin/ruff check --quiet --select I --fix .
	$(CHECKERS)/bin/ruff format --quiet .
