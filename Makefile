# make            build everything into build/
# make run        install what is missing, build, and run a command in a sandbox
# make test       unit and system tests; test-all runs them with full repeat counts
# make test-arm64 cross-builds, and tests in an emulated arm64 host
# make test-hosts tests on Intel, other kernels and distributions, and beside other firewalls
# make lint       formatters, linters and type checks; make format applies the formatters
# make kernel     builds a tuned guest kernel and uses it; make stock-kernel goes back
# make bench      benchmarks, beside the peers found on PATH

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SUFFIXES:
MAKEFLAGS += $(if $(filter 0,$(MAKELEVEL)),-j$(shell nproc)) --no-print-directory

# EMULATOR runs the programs that a cross build needs to run; see tests/arm64/build.mk.
ARCH := $(subst aarch64,arm64,$(shell uname -m))
$(if $(wildcard vmm/arch/$(ARCH)),,$(error Sandboxer runs on x86_64 and arm64, not on $(ARCH)))
include vmm/arch/$(ARCH)/build.mk

STRIP ?= strip
CFLAGS ?= -O2 -g
WARNINGS := -Wall -Wextra -Wshadow -Wformat=2 -Wvla -Wundef -Wstrict-prototypes \
	-Wmissing-prototypes -Wimplicit-fallthrough -Wno-unused-parameter $(if $(CI),-Werror)
HARDENING := -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 -fstack-protector-strong \
	-fstack-clash-protection $(ARCH_HARDENING) -ftrivial-auto-var-init=zero -fPIE
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
LANGUAGE = -std=gnu11 -D_GNU_SOURCE $(ARCH_DEFINES) -fno-strict-aliasing -I. $(LLHTTP_CFLAGS) $(LIBPQ_CFLAGS)
LIBPQ_CFLAGS := $(addprefix -isystem ,$(shell pkg-config --variable=includedir libpq 2>/dev/null))
LINK_HARDENING := -Wl,-z,relro,-z,now,-z,noexecstack,--gc-sections
PYTHON ?= /usr/bin/python3
export PYTHONDONTWRITEBYTECODE := 1

# One short line a step; V=1 shows the commands.
step = $(if $(V),,@printf '  %-7s %s\n' $(1) $@;) mkdir -p $(@D);
objects = $(patsubst %.c,build/obj/%.o,$(1))
sanitized_objects = $(patsubst %.c,build/sanitized/%.o,$(1))
link = $(call step,LINK) $(CC) $(CFLAGS) $(LINK_HARDENING) $(LDFLAGS) -o $@ $^

build/toolchain.stamp:
	$(call step,CHECK) tools/check-toolchain $(CC) && touch $@

build/obj/%.o: %.c Makefile | build/toolchain.stamp
	$(call step,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(HARDENING) $(CPPFLAGS) $(CFLAGS) \
		-ffunction-sections -fdata-sections -MMD -MP -c -o $@ $<

build/sanitized/%.o: %.c Makefile
	$(call step,CC) $(CC) $(LANGUAGE) $(WARNINGS) $(SANITIZERS) -O1 -g -MMD -MP -c -o $@ $<

# Each fragment adds its programs to TARGETS and its C files to SOURCES.
TARGETS :=
SOURCES :=
include lib/build.mk
include devices/build.mk guest-agent/build.mk firmware/build.mk vmm/build.mk api/build.mk
include tools/build.mk $(wildcard tests/*/build.mk)
-include $(foreach tree,obj sanitized,$(SOURCES:%.c=build/$(tree)/%.d))

.PHONY: all run image-debian test test-all lint format clean
all: $(TARGETS) compile_commands.json

# A second make, because the first one looked for the libraries before they were installed.
run:
	@tools/install-deps run
	@$(MAKE) all
	build/bin/sbx run -- sh -c 'echo "Hello from Linux $$(uname -r), in a microVM of its own."'

image-debian: all
	@tools/install-deps image
	build/bin/sbx image build debian

compile_commands.json: Makefile $(SOURCES)
	$(call step,GEN) $(PYTHON) tools/compile_commands.py '$(CC) $(LANGUAGE) $(WARNINGS)' \
		$(SOURCES) >$@

clean:
	rm -rf build compile_commands.json

include tools/lint.mk
