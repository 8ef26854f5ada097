#include "vmm/base/tap.h"

#include <fcntl.h>
#include <linux/if_tun.h>
#include <net/if.h>
#include <stdio.h>
#include <string.h>
#include <sys/ioctl.h>

#include "devices/virtio/net.h"
#include "lib/base/cleanup.h"
#include "lib/base/fdio.h"

int tap_open(const char *name, struct error *err)
{
	struct ifreq request = { .ifr_flags = IFF_TAP | IFF_NO_PI | IFF_VNET_HDR };

	if (!*name || strlen(name) >= sizeof(request.ifr_name))
		return error_set(err, 0, "a TAP's name has 1 to 15 characters");
	snprintf(request.ifr_name, sizeof(request.ifr_name), "%s", name);

	autoclose int fd = open("/dev/net/tun", O_RDWR | O_CLOEXEC);

	if (fd >= 0 && ioctl(fd, TUNSETIFF, &request) == 0)
		return take_fd(&fd);
	error_set(err, errno, "open TAP %s", name);
	return error_remedy(err, "it must be unused, and made with: ip tuntap add %s mode tap",
			    name);
}

int tap_prepare(int fd, struct error *err)
{
	struct ifreq request = { 0 };
	int header_size = NET_HEADER_SIZE;

	if (ioctl(fd, TUNGETIFF, &request) < 0 ||
	    (request.ifr_flags & (IFF_TAP | IFF_VNET_HDR)) != (IFF_TAP | IFF_VNET_HDR))
		return error_set(err, 0, "it is not a TAP opened with IFF_NO_PI and IFF_VNET_HDR");
	if (ioctl(fd, TUNSETVNETHDRSZ, &header_size) < 0 || set_nonblocking(fd) < 0)
		return error_set(err, errno, "set up the TAP");
	return 0;
}

int tap_set_offloads(int fd, unsigned offloads)
{
	return ioctl(fd, TUNSETOFFLOAD, (unsigned long)offloads);
}
