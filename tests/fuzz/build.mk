FUZZ_CC ?= clang
FUZZ_SECONDS ?= 300
FUZZ_TARGETS ?= virtq pci vsock loader snapshot control agent daemon archive dns heads inspected \
	e2b forms steps hello entries relay bodies

FUZZ_SOURCES := $(wildcard tests/fuzz/*.c tests/fuzz/*/*.c)
SOURCES += $(FUZZ_SOURCES)

# The front process is left out, since it would open the paths that the fuzzer makes up.
FUZZ_SHARED := $(wildcard tests/fuzz/*.c) $(LIB_SOURCES)
FUZZ_MONITOR := $(FUZZ_SHARED) $(wildcard tests/fuzz/monitor/*.c tests/unit/rig/*.c) \
	$(DEVICE_SOURCES) $(FIRMWARE_SOURCES) $(filter-out vmm/front/% vmm/jail/% %/policy.c \
	vmm/describe.c vmm/main.c vmm/control/monitor.c vmm/config/options.c,$(VMM_SOURCES))
FUZZ_DAEMON := $(FUZZ_SHARED) $(wildcard tests/fuzz/daemon/*.c) \
	$(filter-out api/sbxd/main.c,$(API_SOURCES)) \
	$(patsubst %,api/programs/inspect/%.c,dns/dns_records mail/spf mail/tag_lists \
	token/keys token/token)

FUZZ_EGRESS := $(FUZZ_SHARED) $(wildcard tests/fuzz/egress/*.c) \
	$(filter-out %/main.c %/confine.c,$(EGRESS_SOURCES))

# A function named __wrap_NAME takes the place of NAME for callers in other files.
fuzz_wraps = $(shell grep -ho '__wrap_[a-z_]*' $(filter tests/fuzz/%,$(1)) | sort -u | \
	sed 's/__wrap_/-Wl,--wrap=/')
FUZZ_MONITOR_LIBS = $(call fuzz_wraps,$(FUZZ_MONITOR)) -l:liburing.a -ljansson -levent_extra \
	$(LLHTTP_LIBS)
FUZZ_DAEMON_LIBS = $(call fuzz_wraps,$(FUZZ_DAEMON)) $(API_LIBS) -lresolv $(LLHTTP_LIBS)

build/fuzz/%: FUZZ_FLAGS = $(SANITIZERS) -O1
build/fuzz-coverage/%: FUZZ_FLAGS = -fprofile-instr-generate -fcoverage-mapping

# The tests' own code gives no feedback: only a new path through the product counts.
fuzz_compile = $(call step,CC) $(FUZZ_CC) $(LANGUAGE) $(WARNINGS) $(FUZZ_FLAGS) -gline-tables-only \
	$(if $(filter tests/%,$<),,-fsanitize=fuzzer-no-link) -ffunction-sections -MMD -MP -c -o $@ $<
fuzz_link = $(call step,LINK) $(FUZZ_CC) $(FUZZ_FLAGS) -fsanitize=fuzzer -Wl,--gc-sections -o $@ $^

build/fuzz/%.o: %.c Makefile
	$(fuzz_compile)

build/fuzz-coverage/%.o: %.c Makefile
	$(fuzz_compile)

build/fuzz/monitor build/fuzz-coverage/monitor: \
		build/%/monitor: $(addprefix build/%/,$(FUZZ_MONITOR:.c=.o)) $(LLHTTP_OBJECTS)
	$(fuzz_link) $(FUZZ_MONITOR_LIBS)

build/fuzz/daemon build/fuzz-coverage/daemon: \
		build/%/daemon: $(addprefix build/%/,$(FUZZ_DAEMON:.c=.o)) $(LLHTTP_OBJECTS)
	$(fuzz_link) $(FUZZ_DAEMON_LIBS)

build/fuzz/egress build/fuzz-coverage/egress: \
		build/%/egress: $(addprefix build/%/,$(FUZZ_EGRESS:.c=.o)) $(LLHTTP_OBJECTS)
	$(fuzz_link) $(call fuzz_wraps,$(FUZZ_EGRESS)) $(EGRESS_LIBS)

-include $(foreach tree,fuzz fuzz-coverage,\
	$(patsubst %.c,build/$(tree)/%.d,$(sort $(FUZZ_MONITOR) $(FUZZ_DAEMON) $(FUZZ_EGRESS))))

.PHONY: test-fuzz fuzz fuzz-coverage
test-fuzz: build/fuzz/monitor build/fuzz/daemon build/fuzz/egress
	@tests/fuzz/run brief $(FUZZ_TARGETS)

fuzz: build/fuzz/monitor build/fuzz/daemon build/fuzz/egress
	@FUZZ_SECONDS=$(FUZZ_SECONDS) tests/fuzz/run long $(FUZZ_TARGETS)

fuzz-coverage: build/fuzz-coverage/monitor build/fuzz-coverage/daemon build/fuzz-coverage/egress
	@tests/fuzz/run coverage $(FUZZ_TARGETS)
