SOURCES += tools/labkit/hold_vm.c

build/lab/hold-vm: $(call objects,tools/labkit/hold_vm.c)
	$(link) -static -s

# Others load on demand, which is far slower.
LAB_MODULES := virtio_blk virtio_net overlay xfs $(ARCH_LAB_MODULES) tun loop nf_tables \
	nf_conntrack_netlink nft_chain_nat nft_connlimit nft_ct nft_fib_inet nft_limit nft_masq nft_nat \
	nft_reject_inet sch_ingress cls_bpf

# Debian's cloud kernel has these built in, and others may not.
LAB_BUILT_IN := virtio_pci virtio_console virtiofs

LAB_FILES := tools/labkit/init build/lab/hold-vm firmware/make-initramfs
# lab_initramfs,KERNEL_FOLDER
lab_initramfs = $(call step,GEN) firmware/make-initramfs $(1) '$(LAB_MODULES) $(LAB_BUILT_IN)' \
	tools/labkit/init:init $(BUSYBOX):bin/busybox build/lab/hold-vm:hold-vm >$@

build/lab/initramfs: $(LAB_FILES) build/kernel/version
	$(call lab_initramfs,build/kernel)

TARGETS += build/lab/initramfs

CLI_SOURCES := $(wildcard tools/cli/*.c tools/cli/*/*.c tools/cli/*/*/*.c)
SOURCES += $(CLI_SOURCES)

build/bin/sbx: $(call objects,$(CLI_SOURCES)) build/libsbx.a
	$(link) -pie -lcurl -ljansson

TARGETS += build/bin/sbx
