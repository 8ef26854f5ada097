BUSYBOX := /bin/busybox

# A link into the cache. Remove it to move on to the newest kernel that apt knows.
build/kernel/version:
	$(call step,KERNEL) rm -rf build/kernel; \
		folder=$$(firmware/fetch-kernel) && ln -s "$$folder" build/kernel
