# Other hosts than the everyday lab: Intel, other kernels, newer systems, and other firewalls.
HOSTS := build/hosts

# Debian has no 5.15, the oldest that we support, so there is one from each side of it.
$(HOSTS)/5.10/kernel/version: SUITE := bullseye
$(HOSTS)/6.1/kernel/version: SUITE := bookworm
$(HOSTS)/newest/kernel/version: SUITE := trixie-backports
HOST_KERNELS := 5.10 6.1 newest

$(HOSTS)/%/kernel/version:
	$(call step,KERNEL) apt=$$(tools/debian-suite $(SUITE)) && \
		folder=$$(APT_CONFIG=$$apt KERNEL_PACKAGE=linux-image-cloud-amd64 firmware/fetch-kernel) && \
		rm -rf $(@D) && ln -s "$$folder" $(@D)

$(HOSTS)/%/lab/initramfs: $(LAB_FILES) $(HOSTS)/%/kernel/version
	$(call lab_initramfs,$(HOSTS)/$*/kernel)

$(HOSTS)/qemu: BORROWED := qemu-system-x86_64 qemu-system-x86
$(HOSTS)/bochs: BORROWED := bochs-bin bochs bochs-term bochsbios vgabios
$(HOSTS)/qemu $(HOSTS)/bochs:
	$(call step,GEN) folder=$$(tools/borrow-program trixie $(BORROWED)) && ln -sfn "$$folder" $@

$(HOSTS)/system: tests/hosts/make-root
	$(call step,GEN) folder=$$($<) && ln -sfn "$$folder" $@ && touch "$$folder"

# Debian has no package of it. The build is in the cache, where Go may write its list of sums.
$(HOSTS)/tailscale: $(wildcard tests/hosts/tailnet/*)
	$(call step,GEN) folder=$$(tools/cache-dir)/tailscale-$$(cat $^ | cksum | cut -d' ' -f1); \
		{ [ -e "$$folder/bin/tailscaled" ] || { mkdir -p "$$folder" && cp $^ "$$folder" && \
		CGO_ENABLED=0 go -C "$$folder" build -mod=mod -o bin/ . tailscale.com/cmd/tailscale \
		tailscale.com/cmd/tailscaled; }; } && touch "$$folder/bin" && ln -sfn "$$folder/bin" $@

.PHONY: host-files test-hosts test-hosts-intel test-hosts-others
host-files: test-programs $(addprefix $(HOSTS)/,qemu bochs system tailscale \
	$(HOST_KERNELS:%=%/kernel/version) $(HOST_KERNELS:%=%/lab/initramfs))

test-hosts:
	@tools/install-deps test hosts
	@$(MAKE) host-files
	@$(MAKE) -k --output-sync=target test-hosts-intel test-hosts-others

# Bochs keeps one CPU busy, so its hosts run beside the others.
test-hosts-intel:
	$(PYTEST) -k 'Intel or makers' tests/hosts

test-hosts-others:
	$(PYTEST) -k 'not (Intel or makers)' tests/hosts
