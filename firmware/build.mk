BUSYBOX := /bin/busybox

# A link into the cache. Remove it to move on to the newest kernel that apt knows.
build/kernel/version:
	$(call step,KERNEL) rm -rf build/kernel; \
		folder=$$(firmware/fetch-kernel) && ln -s "$$folder" build/kernel

FIRMWARE_SOURCES := $(wildcard firmware/*.c)
SOURCES += $(FIRMWARE_SOURCES)

# The kit: all that a sandbox boots from. Its id changes with its contents, and names templates.
# pvpanic is first, so that a panic in any of the others is reported as one.
KIT_MODULES := pvpanic_mmio virtio_blk virtio_net vmw_vsock_virtio_transport virtio_rng \
	virtio_mmio virtio_balloon

build/kit/vmlinuz: build/kernel/version
	$(call step,GEN) install -m 644 build/kernel/vmlinuz $@; cp $< $(@D)/kernel-version

build/kit/initramfs: build/bin/sbx-agent firmware/make-initramfs firmware/build.mk \
		build/kernel/version
	$(call step,GEN) strip -o build/obj/sbx-agent $< && rm -f $@ && \
		firmware/make-initramfs build/kernel '$(KIT_MODULES)' build/obj/sbx-agent:init >$@

build/kit/base.ext4: firmware/make-base-image $(BUSYBOX)
	$(call step,GEN) firmware/make-base-image $(BUSYBOX) $@

build/kit/modules.ext4: firmware/make-modules-drive $(BUSYBOX) build/kernel/version
	$(call step,GEN) firmware/make-modules-drive build/kernel $(BUSYBOX) $@

# The two filesystems stand in by their inputs, since each build of one differs.
build/kit/id: build/kit/vmlinuz build/kit/initramfs firmware/make-base-image \
		firmware/make-modules-drive $(BUSYBOX)
	$(call step,GEN) cat $^ | sha256sum | cut -c1-16 >$@

TARGETS += build/kit/id build/kit/base.ext4 build/kit/modules.ext4
