build/lab/initramfs: tools/labkit/init firmware/make-initramfs build/kernel/version
	$(call step,GEN) firmware/make-initramfs build/kernel \
		'virtio_blk virtio_net overlay xfs kvm_amd tun' $<:init $(BUSYBOX):bin/busybox >$@

TARGETS += build/lab/initramfs

CLI_SOURCES := $(wildcard tools/cli/*.c)
SOURCES += $(CLI_SOURCES)

build/bin/sbx: $(call objects,$(CLI_SOURCES)) build/libsbx.a
	$(link) -pie -lcurl -ljansson

TARGETS += build/bin/sbx
