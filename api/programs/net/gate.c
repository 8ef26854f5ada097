#include "api/programs/net/gate.h"

#include <arpa/inet.h>
#include <linux/bpf.h>
#include <linux/fib_rules.h>
#include <linux/if_ether.h>
#include <linux/ip.h>
#include <linux/pkt_cls.h>
#include <linux/pkt_sched.h>
#include <sys/syscall.h>

#include "lib/base/cleanup.h"
#include "lib/net/rtnetlink.h"

#define FIRST_MULTICAST_BYTE 224

#define FIELD(name) offsetof(struct __sk_buff, name)
#define COPY(to, from)                                      \
	{                                                   \
		BPF_ALU64 | BPF_MOV | BPF_X, to, from, 0, 0 \
	}
#define SET(to, value)                                     \
	{                                                  \
		BPF_ALU | BPF_MOV | BPF_K, to, 0, 0, value \
	}
#define LOAD(to, packet, field)                                        \
	{                                                              \
		BPF_LDX | BPF_MEM | BPF_W, to, packet, FIELD(field), 0 \
	}
#define STORE(packet, field, from)                                       \
	{                                                                \
		BPF_STX | BPF_MEM | BPF_W, packet, from, FIELD(field), 0 \
	}
/* Into register 0, from the packet in register 6. */
#define LOAD_BYTE(offset)                                 \
	{                                                 \
		BPF_LD | BPF_ABS | BPF_B, 0, 0, 0, offset \
	}
#define SKIP_IF(test, left, value, count)                       \
	{                                                       \
		BPF_JMP | (test) | BPF_K, left, 0, count, value \
	}
#define EXIT                                   \
	{                                      \
		BPF_JMP | BPF_EXIT, 0, 0, 0, 0 \
	}

static int load(const struct bpf_insn *program, size_t count)
{
	union bpf_attr request;

	memset(&request, 0, sizeof(request));
	request.prog_type = BPF_PROG_TYPE_SCHED_CLS;
	request.insns = (uintptr_t)program;
	request.insn_cnt = count;
	request.license = (uintptr_t) "";
	return syscall(SYS_bpf, BPF_PROG_LOAD, &request, sizeof(request));
}

/* It also drops what meets no routing rule: IPv4 broadcast and multicast, and other protocols. */
static int load_filter_from_guest(const struct node *node)
{
	const struct bpf_insn program[] = {
		COPY(BPF_REG_6, BPF_REG_1),
		SET(BPF_REG_0, MARK_UNCHECKED(node)),
		STORE(BPF_REG_6, mark, BPF_REG_0),
		LOAD(BPF_REG_0, BPF_REG_6, protocol),
		SKIP_IF(BPF_JEQ, BPF_REG_0, htons(ETH_P_IPV6), 4),
		SKIP_IF(BPF_JNE, BPF_REG_0, htons(ETH_P_IP), 5),
		LOAD_BYTE(ETH_HLEN + offsetof(struct iphdr, daddr)),
		SKIP_IF(BPF_JEQ, BPF_REG_0, 0, 3),
		SKIP_IF(BPF_JGE, BPF_REG_0, FIRST_MULTICAST_BYTE, 2),
		SET(BPF_REG_0, TC_ACT_UNSPEC),
		EXIT,
		SET(BPF_REG_0, TC_ACT_SHOT),
		EXIT,
	};

	return load(program, ARRAY_SIZE(program));
}

static int load_filter_to_guest(const struct node *node)
{
	const struct bpf_insn program[] = {
		LOAD(BPF_REG_2, BPF_REG_1, mark),
		SET(BPF_REG_0, TC_ACT_UNSPEC),
		SKIP_IF(BPF_JEQ, BPF_REG_2, MARK_CHECKED(node), 1),
		SET(BPF_REG_0, TC_ACT_SHOT),
		EXIT,
	};

	return load(program, ARRAY_SIZE(program));
}

static void put_filter(struct buffer *out, int index, uint32_t direction, int program)
{
	struct tcmsg header = { .tcm_ifindex = index,
				.tcm_handle = 1,
				.tcm_parent = TC_H_MAKE(TC_H_CLSACT, direction),
				.tcm_info = TC_H_MAKE(1 << 16, htons(ETH_P_ALL)) };
	size_t message = netlink_begin(out, RTM_NEWTFILTER, NLM_F_CREATE | NLM_F_REPLACE, &header,
				       sizeof(header));

	netlink_put_text(out, TCA_KIND, "bpf");

	size_t options = netlink_begin_nest(out, TCA_OPTIONS);

	netlink_put_u32(out, TCA_BPF_FD, program);
	netlink_put_text(out, TCA_BPF_NAME, "sandboxer");
	netlink_put_u32(out, TCA_BPF_FLAGS, TCA_BPF_FLAG_ACT_DIRECT);
	netlink_end_nest(out, options);
	netlink_end(out, message);
}

int gate_guard_tap(const struct node *node, int index)
{
	struct tcmsg header = { .tcm_ifindex = index,
				.tcm_handle = TC_H_MAKE(TC_H_CLSACT, 0),
				.tcm_parent = TC_H_CLSACT };
	autobuffer struct buffer requests = { 0 };
	size_t message = netlink_begin(&requests, RTM_NEWQDISC, NLM_F_CREATE | NLM_F_REPLACE,
				       &header, sizeof(header));

	netlink_put_text(&requests, TCA_KIND, "clsact");
	netlink_end(&requests, message);
	put_filter(&requests, index, TC_H_MIN_INGRESS, node->from_guest_filter);
	put_filter(&requests, index, TC_H_MIN_EGRESS, node->to_guest_filter);
	return netlink_exchange(node->route_fd, &requests, NULL, NULL);
}

static int change_rule(const struct node *node, uint16_t type, uint16_t flags, uint8_t family)
{
	struct fib_rule_hdr header = { family, .action = FR_ACT_BLACKHOLE };
	autobuffer struct buffer request = { 0 };
	size_t message = netlink_begin(&request, type, flags, &header, sizeof(header));

	netlink_put_u32(&request, FRA_PRIORITY, 0);
	netlink_put_u32(&request, FRA_FWMARK, MARK_UNCHECKED(node));
	netlink_put_u32(&request, FRA_FWMASK, UINT32_MAX);
	/* systemd-networkd removes every rule that is neither its own nor the kernel's. */
	netlink_put(&request, FRA_PROTOCOL, &(uint8_t){ RTPROT_KERNEL }, 1);
	netlink_end(&request, message);
	return netlink_exchange(node->route_fd, &request, NULL, NULL);
}

/* With no range, there is nothing to do. */
static int change_way_in(const struct node *node, uint16_t type, uint16_t flags,
			 const struct cidr *range)
{
	struct fib_rule_hdr header = { range->family, .dst_len = range->bits,
				       .table = RT_TABLE_MAIN, .action = FR_ACT_TO_TBL };
	autobuffer struct buffer request = { 0 };

	if (!range->family)
		return 0;

	size_t message = netlink_begin(&request, type, flags, &header, sizeof(header));

	netlink_put_u32(&request, FRA_PRIORITY, GATE_WAY_IN_PRIORITY);
	netlink_put(&request, FRA_DST, range->bytes, cidr_byte_count(range));
	netlink_put(&request, FRA_PROTOCOL, &(uint8_t){ RTPROT_KERNEL }, 1);
	/* Only our routes to single addresses count, so that all else goes on as it did. */
	netlink_put_u32(&request, FRA_SUPPRESS_PREFIXLEN, cidr_byte_count(range) * 8 - 1);
	netlink_end(&request, message);
	return netlink_exchange(node->route_fd, &request, NULL, NULL) < 0 && errno != EEXIST ? -1
											     : 0;
}

struct overtaking {
	uint32_t mark;
	bool has_met_ours;
	struct buffer additions, deletions;
};

static void repeat(struct buffer *out, uint16_t type, uint16_t flags, const struct nlmsghdr *rule)
{
	netlink_end(out, netlink_begin(out, type, flags, NLMSG_DATA(rule), NLMSG_PAYLOAD(rule, 0)));
}

static void on_rule(void *context, const struct nlmsghdr *message)
{
	struct overtaking *overtaking = context;
	const struct fib_rule_hdr *rule = NLMSG_DATA(message);
	struct netlink_span attributes = netlink_attributes(message, sizeof(*rule));

	if (netlink_u32(netlink_find(attributes, FRA_FWMARK)) == overtaking->mark)
		overtaking->has_met_ours = true;
	if (overtaking->has_met_ours || rule->action != FR_ACT_TO_TBL)
		return;
	repeat(&overtaking->additions, RTM_NEWRULE, NLM_F_CREATE, message);
	repeat(&overtaking->deletions, RTM_DELRULE, 0, message);
}

/*
 * The rule that finds the host's own addresses has priority 0 too, and equals apply in the order of
 * their making. So it is made a second time, and only then is the first one deleted.
 */
static int add_rule_first(const struct node *node, uint8_t family)
{
	struct overtaking overtaking = { .mark = MARK_UNCHECKED(node) };
	int fd = node->route_fd;
	bool failed = (change_rule(node, RTM_NEWRULE, NLM_F_CREATE | NLM_F_EXCL, family) < 0 &&
		       errno != EEXIST) ||
		      rtnetlink_dump(fd, RTM_GETRULE, family, on_rule, &overtaking) < 0 ||
		      netlink_exchange(fd, &overtaking.additions, NULL, NULL) < 0 ||
		      netlink_exchange(fd, &overtaking.deletions, NULL, NULL) < 0;

	buffer_free(&overtaking.additions);
	buffer_free(&overtaking.deletions);
	return failed ? -1 : 0;
}

int gate_install(struct node *node, struct error *err)
{
	bool has_ipv6 = access("/proc/sys/net/ipv6", F_OK) == 0;

	if ((node->from_guest_filter = load_filter_from_guest(node)) < 0 ||
	    (node->to_guest_filter = load_filter_to_guest(node)) < 0) {
		error_set(err, errno, "load the TAPs' filters");
		return error_remedy(err, "this needs the bpf system call and CAP_SYS_ADMIN");
	}
	/* So that a kernel which lacks them shows at the start, and not at the first sandbox. */
	if (gate_guard_tap(node, if_nametoindex(node->anchor)) < 0) {
		error_set(err, errno, "put filters on a TAP");
		return error_remedy(err, "the kernel needs sch_ingress and cls_bpf");
	}
	if (add_rule_first(node, AF_INET) < 0 || (has_ipv6 && add_rule_first(node, AF_INET6) < 0) ||
	    change_way_in(node, RTM_NEWRULE, NLM_F_CREATE | NLM_F_EXCL, &node->facts.subnet) < 0 ||
	    change_way_in(node, RTM_NEWRULE, NLM_F_CREATE | NLM_F_EXCL, &node->facts.ipv6) < 0) {
		error_set(err, errno, "add a routing rule");
		return error_remedy(err, "the kernel needs policy routing for IPv4 and IPv6");
	}
	return 0;
}

void gate_remove(const struct node *node)
{
	change_rule(node, RTM_DELRULE, 0, AF_INET);
	change_rule(node, RTM_DELRULE, 0, AF_INET6);
	change_way_in(node, RTM_DELRULE, 0, &node->facts.subnet);
	change_way_in(node, RTM_DELRULE, 0, &node->facts.ipv6);
}
