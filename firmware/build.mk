BUSYBOX := /bin/busybox

# A link into the cache. Remove it to move on to the newest kernel that apt knows.
.PHONY: $(if $(KERNEL_IMAGE)$(KERNEL_DEB),build/kernel/version)
build/kernel/version:
	$(call step,KERNEL) folder=$$(firmware/fetch-kernel) && \
		rm -rf build/kernel && ln -s "$$folder" build/kernel

# The kit's kernel is that one, until "make kernel" links the tuned one in. The stamp is there
# because a file in the cache may be older than what was built from the other kernel.
GUEST_KERNEL := build/guest-kernel.stamp
use_kernel = ln -sfn $(1) build/guest-kernel && touch $(GUEST_KERNEL)

$(GUEST_KERNEL): build/kernel/version
	$(call step,KERNEL) [ -e build/guest-kernel ] || ln -sfn kernel build/guest-kernel; touch $@

.PHONY: kernel stock-kernel
kernel: build/kernel/version
	@tools/install-deps kernel
	@folder=$$(firmware/build-kernel) && $(call use_kernel,"$$folder")
	@$(MAKE) all

stock-kernel: build/kernel/version
	@$(call use_kernel,kernel)
	@$(MAKE) all

FIRMWARE_SOURCES := $(ARCH_FIRMWARE)
SOURCES += $(FIRMWARE_SOURCES)

# The kit: all that a sandbox boots from. Its id changes with its contents, and names templates.
KIT_MODULES := $(ARCH_KIT_MODULES) virtio_blk virtio_net vmw_vsock_virtio_transport virtio_rng \
	virtio_mmio virtio_balloon virtio_pci ext4 vmgenid ptp_kvm

build/kit/vmlinuz: $(GUEST_KERNEL)
	$(call step,GEN) install -m 644 build/guest-kernel/vmlinuz $@; \
		cp build/guest-kernel/version $(@D)/kernel-version

build/kit/initramfs: build/bin/sbx-agent firmware/make-initramfs firmware/build.mk \
		$(GUEST_KERNEL)
	$(call step,GEN) $(STRIP) -o build/obj/sbx-agent $< && rm -f $@ && \
		firmware/make-initramfs build/guest-kernel '$(KIT_MODULES)' build/obj/sbx-agent:init >$@

build/obj/busybox: firmware/fetch-busybox $(BUSYBOX)
	$(call step,GEN) program=$$(EMULATOR='$(EMULATOR)' $^) && install "$$program" $@

build/kit/base.ext4: firmware/make-base-image build/obj/busybox
	$(call step,GEN) EMULATOR='$(EMULATOR)' $^ $@

build/kit/modules.ext4: firmware/make-modules-drive $(BUSYBOX) $(GUEST_KERNEL)
	$(call step,GEN) firmware/make-modules-drive build/guest-kernel $(BUSYBOX) $@

# The two filesystems stand in by their inputs, since each build of one differs.
build/kit/id: build/kit/vmlinuz build/kit/initramfs firmware/make-base-image \
		firmware/make-modules-drive $(BUSYBOX) build/obj/busybox
	$(call step,GEN) cat $^ | sha256sum | cut -c1-16 >$@

TARGETS += build/kit/id build/kit/base.ext4 build/kit/modules.ext4
