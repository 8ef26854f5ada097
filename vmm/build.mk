VMM_SOURCES := $(wildcard vmm/*.c vmm/control/*.c vmm/front/*.c vmm/arch/x86_64/*.c)
SOURCES += $(VMM_SOURCES)

# Static: it starts faster, needs no files once jailed, and Debian 12's shared liburing lacks
# the calls that restrict a ring.
build/bin/sbx-vmm: $(call objects,$(VMM_SOURCES) $(DEVICE_SOURCES) $(FIRMWARE_SOURCES)) build/libsbx.a
	$(link) -static-pie -luring -ljansson $(LLHTTP_LIBS)

TARGETS += build/bin/sbx-vmm
