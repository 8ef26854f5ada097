GENERATED := $(addprefix build/gen/,operations.c operations.h catalog.json)

$(GENERATED) &: api/core/describe.py api/openapi.yaml api/front/mcp/tools.yaml
	$(call step,GEN) $(PYTHON) $^ $(@D)

$(call in_every_tree,$(API_SOURCES) tests/rules/main.c $(wildcard tests/fuzz/daemon/*.c)): | $(GENERATED)

# They embed these.
$(call in_every_tree,api/core/operation.c): build/gen/catalog.json
$(call in_every_tree,api/core/execute/execution.c): api/core/execute/runner.cjs api/core/execute/runner.py
$(call in_every_tree,api/core/images/builder.c): api/core/images/builder.sh
$(call in_every_tree,api/front/mcp/command_tools.c): api/front/mcp/search_files.sh
