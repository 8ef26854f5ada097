# The cross build is this Makefile's ordinary one, made in a tree of links to the sources.
ARM64 := build/arm64
ARM64_ROOT := $(CURDIR)/$(ARM64)/root
# Of the lab's own kernel: 16k or 4k. Its guests have 4 KiB pages, so that the two differ.
LAB_PAGES := 16k

# link_kernel,PAGES,NAME
link_kernel = folder=$$(KERNEL_DEB=$(ARM64)/$(1).deb firmware/fetch-kernel) && \
	ln -sfn "$$folder" $(ARM64)/build/$(2)

$(ARM64)/stamp: tests/arm64/fetch-root
	$(call step,GEN) folder=$$($<) && rm -rf $(ARM64) && mkdir -p $(ARM64)/build && \
		ln -s "$$folder"/* $(ARM64) && ln -sr Makefile $(CODE_FOLDERS) $(ARM64) && \
		$(call link_kernel,4k,guest-kernel) && touch $@

$(ARM64)/host-$(LAB_PAGES): $(ARM64)/stamp
	$(call step,KERNEL) rm -f $(ARM64)/host-* $(ARM64)/build/lab/initramfs && \
		$(call link_kernel,$(LAB_PAGES),kernel) && touch $@


.PHONY: arm64-programs test-arm64
arm64-programs: $(ARM64)/host-$(LAB_PAGES)
	@PKG_CONFIG_SYSROOT_DIR=$(ARM64_ROOT) \
		PKG_CONFIG_LIBDIR=$(ARM64_ROOT)/usr/lib/aarch64-linux-gnu/pkgconfig \
		$(MAKE) -C $(ARM64) ARCH=arm64 CC='aarch64-linux-gnu-gcc --sysroot=$(ARM64_ROOT)' \
		AR=aarch64-linux-gnu-ar STRIP=aarch64-linux-gnu-strip \
		EMULATOR='qemu-aarch64 -L $(ARM64_ROOT)' BUSYBOX=$(ARM64_ROOT)/bin/busybox \
		all $(addprefix build/guests/,probe net-probe intruder hold-vectors)

test-arm64:
	@tools/install-deps arm64
	@$(MAKE) arm64-programs
	tools/lab --arm64 $(if $(LAB_CPU),--cpu $(LAB_CPU)) /usr/bin/python3 -m pytest $(PYTEST_FLAGS) \
		$$(sed -n 's|^[a-z]|tests/system/inside/&|p' tests/arm64/selection)
