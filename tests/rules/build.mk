# The whole daemon on a fake host, with no lab and no root.
SOURCES += tests/rules/main.c
RULES_PROGRAM := tests/rules/main.c $(filter-out api/sbxd/main.c,$(API_SOURCES)) $(LIB_SOURCES)
RULES_LIBS = $(LLHTTP_OBJECTS) $(API_LIBS) $(LLHTTP_LIBS) -Wl,--wrap=sqlite3_wal_checkpoint_v2
-include $(RULES_PROGRAM:%.c=build/tsan/%.d)

build/tests/sbxd-sanitized: $(call sanitized_objects,$(RULES_PROGRAM)) $(LLHTTP_OBJECTS)
	$(call step,LINK) $(CC) $(SANITIZERS) -o $@ $(filter build/sanitized/%,$^) $(RULES_LIBS)

build/tests/sbxd-tsan: $(RULES_PROGRAM:%.c=build/tsan/%.o) $(LLHTTP_OBJECTS)
	$(call step,LINK) $(CC) -fsanitize=thread -o $@ $(filter build/tsan/%,$^) $(RULES_LIBS)

# It is not confined, since a sanitizer has to write its reports.
SOURCES += tests/rules/unconfined.c
RULES_EGRESS := tests/rules/unconfined.c $(filter-out %/confine.c,$(EGRESS_SOURCES)) $(LIB_SOURCES)
build/tests/sbx-egress: $(call sanitized_objects,$(RULES_EGRESS)) $(LLHTTP_OBJECTS)
	$(call step,LINK) $(CC) $(SANITIZERS) -o $@ $^ $(EGRESS_LIBS)

VITE := vite@6.4.1
build/tests/vite:
	$(call step,GEN) folder=$$(tools/cache-dir)/$(VITE); { [ -e "$$folder/node_modules" ] || \
		npm install --silent --no-audit --prefix "$$folder" $(VITE); } && ln -sfn "$$folder" $@

RULES_NEEDS := all $(addprefix build/tests/,sbx-egress python mcp streams playwright $(if $(FULL),vite conda))

.PHONY: test-rules test-rules-tsan test-rules-postgres
test-rules: $(RULES_NEEDS) build/tests/sbxd-sanitized
	$(PYTEST) $(if $(FULL),--full) tests/rules

test-rules-tsan: $(RULES_NEEDS) build/tests/sbxd-tsan
	$(PYTEST) --tsan tests/rules

test-rules-postgres: $(RULES_NEEDS) build/tests/sbxd-sanitized
	$(PYTEST) --postgres tests/rules

# For measuring a cluster of more nodes than there are machines.
build/tests/sbxd-plain: $(call objects,$(filter-out $(LIB_SOURCES),$(RULES_PROGRAM))) build/libsbx.a
	$(link) -pie $(API_LIBS) $(LLHTTP_LIBS) -Wl,--wrap=sqlite3_wal_checkpoint_v2

.PHONY: bench-cluster
bench-cluster: export PYTHONPATH := tools:tests/system:tests/rules
bench-cluster: all build/tests/sbxd-plain build/tests/conda
	$(PYTHON) tests/bench/cluster_of_fakes.py
	tools/lab env PYTHONPATH=$$PYTHONPATH $(PYTHON) tests/bench/cluster_of_guests.py
