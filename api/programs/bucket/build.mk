BUCKET_SOURCES := api/programs/bucket/main.c api/programs/bucket/address.c
SOURCES += $(BUCKET_SOURCES)

build/bin/sbx-bucket: $(call objects,$(BUCKET_SOURCES) api/programs/common/confine.c) build/libsbx.a
	$(link) -pie -lcurl -lcrypto -ljansson -lseccomp

TARGETS += build/bin/sbx-bucket
