# The two SDKs, as a wheel and a tarball in build/sdk.
sdk_files = $(shell find api/sdk/$(1) \( -name node_modules -o -name dist -o -name generated \
	-o -name _sync -o -name __pycache__ \) -prune -o -type f ! -path '*/sandboxer/models.py' \
	! -path '*/_async/operations.py' -print) api/openapi.yaml
SDK_VERSION := $(shell cut -s -d'"' -f2 lib/base/version.h)
SDK_WHEEL := build/sdk/sandboxer-$(SDK_VERSION)-py3-none-any.whl
SDK_TARBALL := build/sdk/sandboxer-$(SDK_VERSION).tgz

.PHONY: sdk
sdk: $(SDK_WHEEL) $(SDK_TARBALL)

# A link into the cache, for the compiler and the linters.
build/node-modules.stamp: $(wildcard package-lock.json)
	$(call step,NPM) modules=$$(tools/node-modules all) && rm -rf node_modules && \
		ln -s "$$modules" node_modules && touch $@

$(SDK_WHEEL): $(call sdk_files,python)
	$(call step,WHEEL) $(PYTHON) -m pip wheel --quiet --no-deps --wheel-dir $(@D) api/sdk/python

$(SDK_TARBALL): $(call sdk_files,typescript) build/node-modules.stamp
	$(call step,PACK) cd api/sdk/typescript && rm -rf dist && \
		npm pack --loglevel=error --no-update-notifier --pack-destination $(CURDIR)/$(@D) >$(CURDIR)/$(@D)/log || \
		{ cat $(CURDIR)/$(@D)/log; exit 1; }
