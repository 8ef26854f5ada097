UNIT_SOURCES := $(wildcard tests/unit/*.c tests/unit/*/*.c)
SOURCES += $(UNIT_SOURCES)

UNIT_PROGRAM := $(UNIT_SOURCES) $(DEVICE_SOURCES) $(LIB_SOURCES) \
	tools/cli/io/dotenv.c api/model/addresses.c api/model/seal.c \
	$(addprefix api/model/,objects/states.c webhooks/retry.c dns/dns_message.c dns/dns_answer.c secrets/telltales.c) \
	$(addprefix guest-agent/scrub/,secret_search.c key_formats.c package_files.c) \
	$(addprefix guest-agent/base/,account.c home_path.c worker.c) \
	$(addprefix guest-agent/files/,file_entries.c file_details.c) \
	guest-agent/commands/history_names.c $(wildcard vmm/memory/*.c) \
	$(addprefix vmm/,base/record.c arch/x86_64/loader.c arch/x86_64/cpuid.c arch/x86_64/baseline.c)
UNIT_PROGRAM += $(wildcard tools/cli/options/*.c) tools/cli/client/hints.c
# Debian 12's shared liburing lacks the calls that restrict a ring.
UNIT_LIBS = $(LLHTTP_OBJECTS) $(LLHTTP_LIBS) -l:liburing.a -ljansson -lcrypto -levent_extra \
	$(shell pkg-config --libs check)
# Tables of test cases leave out the fields that are zero.
$(foreach tree,sanitized tsan coverage fuzz fuzz-coverage,build/$(tree)/tests/%.o) tidy/tests/%: \
	WARNINGS += -Wno-missing-field-initializers

build/tests/unit: $(call sanitized_objects,$(UNIT_PROGRAM)) $(LLHTTP_OBJECTS)
	$(call step,LINK) $(CC) $(SANITIZERS) -o $@ $(filter build/sanitized/%,$^) $(UNIT_LIBS)

# ThreadSanitizer does not model fences. Ours order a store before a load, which it never checks.
build/tsan/%.o: %.c Makefile
	$(call step,CC) $(CC) $(LANGUAGE) $(WARNINGS) -fsanitize=thread -Wno-tsan -O1 -g -MMD -MP \
		-c -o $@ $<

build/tests/unit-tsan: $(UNIT_PROGRAM:%.c=build/tsan/%.o) $(LLHTTP_OBJECTS)
	$(call step,LINK) $(CC) -fsanitize=thread -o $@ $(filter build/tsan/%,$^) $(UNIT_LIBS)

build/coverage/%.o: %.c Makefile
	$(call step,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(if $(filter devices/%,$<),--coverage) -O0 -g \
		-MMD -MP -c -o $@ $<

build/tests/unit-coverage: $(UNIT_PROGRAM:%.c=build/coverage/%.o) $(LLHTTP_OBJECTS)
	$(call step,LINK) $(CC) --coverage -o $@ $(filter build/coverage/%,$^) $(UNIT_LIBS)

-include $(foreach tree,tsan coverage,$(UNIT_PROGRAM:%.c=build/$(tree)/%.d))

.PHONY: test-unit test-tsan coverage
test-unit: build/tests/unit
	@tests/unit/run $<

# Without address randomisation, since gcc 12's runtime cannot cope with that of newer kernels.
test-tsan: build/tests/unit-tsan
	@CK_RUN_SUITE=threads TSAN_OPTIONS=halt_on_error=1 tests/unit/run setarch -R $<

coverage: build/tests/unit-coverage
	@rm -f build/coverage/devices/*/*.gcda
	@tests/unit/run $<
	@tests/unit/report-coverage 90 $(DEVICE_SOURCES:%.c=build/coverage/%.o)
