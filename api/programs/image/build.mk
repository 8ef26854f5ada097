IMAGE_SOURCES := $(wildcard api/programs/image/*.c api/programs/image/*/*.c)
IMAGE_LIBS := -larchive -lext2fs -lcom_err -lz -lzstd -llzma -lcurl -lcrypto -ljansson -lseccomp
SOURCES += $(IMAGE_SOURCES)

build/bin/sbx-image: $(call objects,$(IMAGE_SOURCES)) $(GUARD_OBJECTS) build/libsbx.a
	$(link) -pie $(IMAGE_LIBS)

TARGETS += build/bin/sbx-image
