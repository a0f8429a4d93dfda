// SPDX-License-Identifier: BSD-2-Clause
/*
 * A guest's management datagrams, to the switch, to its own port, to another guest and to a host of
 * preloaded processes. Most start well formed, and are then spoilt.
 */
#include "input.h"
#include "tests/management/guest.h"

enum {
	SM_LID = 1,
	SERVICE_PORT = 7471,
};

static struct guest guest, other;
static struct process process;

void target_start(void)
{
	guest_start(&other, "fuzz", "other");
	process_start(&process, "fuzz", "preloaded", SERVICE_PORT);
}

static struct mad choose(uint8_t kind, uint8_t choice)
{
	static const uint16_t attributes[] = { 0x02, 0x10, 0x11, 0x12, 0x14, 0x15,
					       0x16, 0x17, 0x19, 0x1b, 0x1d, 0x20 };
	const union ibv_gid group = { .raw = { 0xff, 0x12, [15] = choice / 2 % 4 } };
	const union ibv_gid broadcast = fab_broadcast_mgid();
	uint16_t attribute = attributes[choice / 8 % ARRAY_SIZE(attributes)];
	uint8_t method = 1 + choice % 2;
	struct mad mad;

	switch (kind) {
	case 0:
		return make_directed(method, attribute, 0, choice / 2 % 4);
	case 1:
		mad = make_mad(1, method, attribute, 0);
		put(&mad, SMP_DATA + 8, 2, 0xfe80);
		put(&mad, SMP_DATA + 16, 4, (uint32_t)guest.lid << 16 | SM_LID);
		return mad;
	case 2:
		mad = make_mad(4, method, attribute, 0);
		mad.bytes[SMP_DATA + 1] = 1;
		return mad;
	case 3:
		return make_path_query(&guest, &other.gid);
	case 4:
		return make_membership(&guest, choice % 2 ? 0x15 : 0x02,
				       choice & 8 ? &broadcast : &group, FAB_BROADCAST_QKEY);
	case 5:
		return make_request(choice % 4, SERVICE_PORT);
	default:
		mad = make_mad(7, 3, 0x10 + choice / 4 % 9, 0);
		put(&mad, 24, 8, (uint64_t)(choice % 4) << 32 | (1 + choice / 64));
		return mad;
	}
}

/* The process answers each message with one that the input chooses. */
static void answer(uint8_t choice)
{
	struct ucma_message message;

	while (process_try_receive(&process, &message)) {
		assert_true(message.connection && message.type <= UCMA_SIDR_REP);
		assert_int_equal(message.from, guest.adapter.port.id);
		process_answer(&process, &message, choice % (UCMA_SIDR_REP + 1));
	}
}

/* The port's thread takes datagrams in order, so once this is answered it has done the others. */
static void settle(void)
{
	struct mad last = make_directed(1, 0x11, 0, 0), mad;
	struct ibv_wc wc;

	guest_send(&guest, MAD_SMI, 0xffff, &last);
	do
		mad = guest_receive(&guest, &wc);
	while (get(&mad, 8, 8) != get(&last, 8, 8));
	while (guest_try_receive(&other, &mad, &wc))
		;
}

static void take_step(struct step step)
{
	const uint16_t lids[] = { SM_LID, guest.lid, other.lid, process.adapter.port.lid, 0xffff };
	unsigned int way = step.kind / 8 % 8;
	struct mad mad = choose(step.kind % 8, step.choice);
	bool is_smp = mad.bytes[1] % 0x80 == 1;

	bytes_spoil(&mad, sizeof(mad), step.body);
	if (way < ARRAY_SIZE(lids))
		guest_send(&guest, is_smp ? MAD_SMI : MAD_GSI, lids[way], &mad);
	else if (way == ARRAY_SIZE(lids))
		mad_port_answer(guest.port, mad.bytes, mad.bytes);
	else
		answer(step.choice);
	settle();
}

void target_run(const struct step *steps, size_t count)
{
	struct fab_member_view member;
	struct ucma_message message;

	guest_start(&guest, "fuzz", "guest");
	for (size_t i = 0; i < count; i++)
		take_step(steps[i]);
	guest_stop(&guest);
	while (process_try_receive(&process, &message))
		;
	assert_false(fab_next_member(other.adapter.subnet, &(uint32_t){ 0 }, &member));
	assert_int_equal(mad_port_state(other.port).state, IBV_PORT_ACTIVE);
	assert_int_equal(mad_port_state(other.port).lid, other.lid);
}
