SOURCES += $(wildcard api/webhook/courier/*.c)
GUARD_SOURCES := api/webhook/courier/guard.c api/net/destination.c api/net/addresses.c
GUARD_OBJECTS := $(call objects,$(GUARD_SOURCES))

build/bin/sbx-courier: $(call objects,api/webhook/courier/main.c) $(GUARD_OBJECTS) build/libsbx.a
	$(link) -pie -lcurl -ljansson

TARGETS += build/bin/sbx-courier
