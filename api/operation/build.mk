build/operations.json: api/operation/describe.py api/openapi.yaml api/mcp/tools.yaml
	$(call step,GEN) $(PYTHON) $^ >$@

# They embed these.
$(foreach tree,obj sanitized tsan fuzz fuzz-coverage,build/$(tree)/api/operation/catalog.o): build/operations.json
$(foreach tree,obj sanitized tsan fuzz fuzz-coverage,build/$(tree)/api/execute/execution.o): \
	api/execute/runner.cjs api/execute/runner.py
