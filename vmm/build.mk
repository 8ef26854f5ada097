VMM_SOURCES := $(wildcard vmm/*.c vmm/*/*.c vmm/arch/$(ARCH)/*.c)
SOURCES += $(VMM_SOURCES) $(wildcard vmm/jail/generator/*.c)
POLICY_OBJECTS := $(call objects,vmm/jail/policy.c vmm/arch/$(ARCH)/policy.c)

build/gen/make-filters: $(call objects,vmm/jail/generator/main.c) $(POLICY_OBJECTS)
	$(link) -pie -lseccomp

build/gen/filters.c: build/gen/make-filters
	$(call step,GEN) $(EMULATOR) $< >$@

# Static: it starts faster, needs no files once jailed, and Debian 12's shared liburing lacks
# the calls that restrict a ring.
VMM_LIBS := -static-pie -luring -ljansson $(ARCH_LIBS) $(LLHTTP_LIBS)
VMM_OBJECTS := $(call objects,$(VMM_SOURCES) $(DEVICE_SOURCES) $(FIRMWARE_SOURCES)) \
	$(call objects,build/gen/filters.c) build/libsbx.a

build/gen/try-libc: $(call objects,vmm/jail/generator/try_libc.c vmm/base/thread.c) \
		$(call objects,$(wildcard vmm/jail/*.c) vmm/arch/$(ARCH)/policy.c build/gen/filters.c) \
		build/libsbx.a
	$(link) $(VMM_LIBS) && $(EMULATOR) $@

build/bin/sbx-vmm: $(VMM_OBJECTS) | build/gen/try-libc
	$(link) $(VMM_LIBS)

TARGETS += build/bin/sbx-vmm
