# The whole daemon on a fake host, with no lab and no root.
SOURCES += tests/rules/main.c
RULES_PROGRAM := tests/rules/main.c $(filter-out api/sbxd/main.c,$(API_SOURCES)) $(LIB_SOURCES)
RULES_LIBS = $(LLHTTP_OBJECTS) $(API_LIBS) $(LLHTTP_LIBS) -Wl,--wrap=sqlite3_wal_checkpoint_v2
-include $(RULES_PROGRAM:%.c=build/tsan/%.d)

build/tests/sbxd-sanitized: $(call sanitized_objects,$(RULES_PROGRAM)) $(LLHTTP_OBJECTS)
	$(call step,LINK) $(CC) $(SANITIZERS) -o $@ $(filter build/sanitized/%,$^) $(RULES_LIBS)

build/tests/sbxd-tsan: $(RULES_PROGRAM:%.c=build/tsan/%.o) $(LLHTTP_OBJECTS)
	$(call step,LINK) $(CC) -fsanitize=thread -o $@ $(filter build/tsan/%,$^) $(RULES_LIBS)

.PHONY: test-rules test-rules-tsan
test-rules: all build/tests/sbxd-sanitized build/tests/python build/tests/mcp
	$(PYTEST) $(if $(FULL),--full) tests/rules

test-rules-tsan: all build/tests/sbxd-tsan build/tests/python build/tests/mcp
	$(PYTEST) --tsan tests/rules
