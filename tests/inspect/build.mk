.PHONY: test-inspect
test-inspect: build/bin/sbx-inspect
	$(PYTHON) -m pytest $(PYTEST_FLAGS) tests/inspect
