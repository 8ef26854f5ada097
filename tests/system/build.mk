# Tests in inside/ run in one lab. Those in outside/ start labs of their own, as a user would.
PYTEST := $(PYTHON) -m pytest $(PYTEST_FLAGS)

.PHONY: test-system test-programs
test-programs: all $(TEST_GUESTS)

# A link into the cache, since building it takes minutes.
build/tests/debian.tar: tools/build-image
	$(call step,GEN) image=$$(tools/cache-dir)/debian-$$(cksum <$< | cut -d' ' -f1).tar; \
		{ [ -e "$$image" ] || $< debian "$$image"; } && ln -sf "$$image" $@ && touch "$$image"

test-system: test-programs $(if $(FULL),build/tests/debian.tar)
	tools/lab $(PYTEST) $(if $(FULL),--full) tests/system/inside
	$(PYTEST) $(if $(FULL),--full) tests/system/outside

# One after another: a lab needs the machine to itself.
test:
	@tools/install-deps test
	@$(MAKE) test-unit test-fuzz test-image
	@$(MAKE) test-system

test-all:
	@$(MAKE) test FULL=1
	@$(MAKE) test-tsan coverage
