SOURCES += api/programs/courier/main.c api/programs/common/guard.c
GUARD_SOURCES := api/programs/common/guard.c
GUARD_OBJECTS := $(call objects,$(GUARD_SOURCES))

build/bin/sbx-courier: $(call objects,api/programs/courier/main.c) $(GUARD_OBJECTS) build/libsbx.a
	$(link) -pie -lcurl -ljansson

TARGETS += build/bin/sbx-courier
