/*
 * Keeps one idle VM open for as long as the emulated host lives.
 *
 * KVM patches its own code when the first VM or vCPU appears and when the last one goes. QEMU
 * can miss a patch that is made while another CPU runs that code, and the host then dies of a stale
 * breakpoint. With this VM there, the patches are made once, before anything else runs.
 */
#include <fcntl.h>
#include <linux/kvm.h>
#include <stdio.h>
#include <sys/ioctl.h>
#include <unistd.h>

int main(void)
{
	int vm = ioctl(open("/dev/kvm", O_RDWR), KVM_CREATE_VM, 0);

	if (vm < 0 || ioctl(vm, KVM_CREATE_IRQCHIP, 0) < 0 || ioctl(vm, KVM_CREATE_VCPU, 0) < 0) {
		perror("the emulated host's KVM");
		return 1;
	}
	return fork() == 0 ? pause() : 0;
}
