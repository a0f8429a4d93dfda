// SPDX-License-Identifier: BSD-2-Clause
/* Changes a frame: its fields, its VLAN tags and its tunnel. Checksums and lengths follow. */
#include "softdev/steering/inside.h"

enum {
	IPV4_CHECKSUM_AT = 10,
	TCP_CHECKSUM_AT = 16,
	UDP_CHECKSUM_AT = 6,
};

static uint8_t *make_writable(struct fab_frame *frame)
{
	if (frame->bytes != frame->room)
		frame->bytes = memcpy(frame->room, frame->bytes, frame->length);
	return frame->room;
}

/* Puts `added` new bytes in the place of `removed` old ones. */
static bool splice(struct fab_frame *frame, uint32_t at, uint32_t removed, const void *bytes,
		   uint32_t added)
{
	uint8_t *room;

	if (!frame_holds(frame, at, removed) || frame->length - removed + added > FAB_FRAME_ROOM)
		return false;
	room = make_writable(frame);
	memmove(room + at + added, room + at + removed, frame->length - at - removed);
	if (added)
		memcpy(room + at, bytes, added);
	frame->length += added - removed;
	fab_frame_parse(frame);
	return true;
}

static uint16_t fold(uint32_t sum)
{
	sum = (sum >> 16) + (sum & 0xffff);
	return sum + (sum >> 16);
}

/* ---- Fields ---- */

enum place {
	IN_MACS,
	IN_VLAN,
	IN_ETHERTYPE,
	IN_IPV4,
	IN_IPV6,
	IN_TCP,
	IN_UDP,
	IN_REGISTER,
};

/* clang-format off */
/* A field is some bits of one or two 16-bit words of an outer header. */
static const struct editable {
	uint16_t first_id, last_id; /* each further one is the next 32-bit word, or register */
	uint8_t place, offset, size, shift, width;
	bool in_pseudo_header;
} editables[] = {
	{ 0x01, 0x01, IN_MACS,       6, 4, 0, 32 },       /* the source */
	{ 0x02, 0x02, IN_MACS,      10, 2, 0, 16 },
	{ 0x03, 0x03, IN_ETHERTYPE,  0, 2, 0, 16 },
	{ 0x04, 0x04, IN_MACS,       0, 4, 0, 32 },       /* the destination */
	{ 0x05, 0x05, IN_MACS,       4, 2, 0, 16 },
	{ 0x06, 0x06, IN_IPV4,       0, 2, 2,  6 },       /* DSCP */
	{ 0x06, 0x06, IN_IPV6,       0, 2, 6,  6 },
	{ 0x07, 0x07, IN_TCP,       12, 2, 0,  9 },       /* flags */
	{ 0x08, 0x08, IN_TCP,        0, 2, 0, 16 },       /* ports */
	{ 0x09, 0x09, IN_TCP,        2, 2, 0, 16 },
	{ 0x0a, 0x0a, IN_IPV4,       8, 2, 8,  8 },       /* TTL */
	{ 0x0b, 0x0b, IN_UDP,        0, 2, 0, 16 },       /* ports */
	{ 0x0c, 0x0c, IN_UDP,        2, 2, 0, 16 },
	{ 0x0d, 0x14, IN_IPV6,       8, 4, 0, 32, true }, /* addresses */
	{ 0x15, 0x16, IN_IPV4,      12, 4, 0, 32, true },
	{ 0x17, 0x17, IN_VLAN,       2, 2, 0, 12 },
	{ 0x47, 0x47, IN_IPV6,       6, 2, 0,  8 },       /* hop limit */
	{ 0x49, 0x49, IN_REGISTER, FAB_SENDER_REGISTER,   4, 0, 32 },
	{ 0x50, 0x50, IN_REGISTER, FAB_RECEIVER_REGISTER, 4, 0, 32 },
	{ 0x51, 0x58, IN_REGISTER,   0, 4, 0, 32 },
	{ 0x59, 0x59, IN_TCP,        4, 4, 0, 32 },       /* sequence number */
	{ 0x5b, 0x5b, IN_TCP,        8, 4, 0, 32 },       /* acknowledgement */
	{ 0x73, 0x73, IN_IPV4,       0, 2, 0,  2 },       /* ECN */
	{ 0x73, 0x73, IN_IPV6,       0, 2, 4,  2 },
};
/* clang-format on */

/* A field of one frame. With no `field`, the frame lacks it. */
struct spot {
	const struct editable *field;
	uint32_t at; /* an offset, or a register's number */
};

/* Where the header starts, or -1. */
static int find_place(const struct fab_frame *frame, enum place place)
{
	const struct fab_layers *outer = &frame->outer;
	bool has_l2 = frame_holds(frame, 0, ETH_HLEN);

	switch (place) {
	case IN_MACS:
		return has_l2 ? 0 : -1;
	case IN_VLAN:
		return outer->vlans ? MACS_SIZE : -1;
	case IN_ETHERTYPE:
		return has_l2 ? MACS_SIZE + outer->vlans * VLAN_SIZE : -1;
	case IN_IPV4:
	case IN_IPV6:
		return outer->ip_version == (place == IN_IPV4 ? 4 : 6) ? outer->l3 : -1;
	case IN_TCP:
	case IN_UDP:
		return outer->l4 && outer->protocol == (place == IN_TCP ? IPPROTO_TCP : IPPROTO_UDP)
			       ? outer->l4
			       : -1;
	default:
		return 0;
	}
}

/* With no frame, it tells only whether there is such a field. */
static struct spot find_spot(const struct fab_frame *frame, unsigned int id)
{
	for (const struct editable *field = editables; field < editables + ARRAY_SIZE(editables);
	     field++) {
		unsigned int step = field->place == IN_REGISTER ? 1 : field->size;
		int start;

		if (id < field->first_id || id > field->last_id)
			continue;
		start = frame ? find_place(frame, field->place) : 0;
		if (start >= 0)
			return (struct spot){ field, start + field->offset +
							     (id - field->first_id) * step };
	}
	return (struct spot){ 0 };
}

static uint32_t read_word(const struct fab_frame *frame, struct spot spot)
{
	return spot.field->place == IN_REGISTER
		       ? frame->registers[spot.at]
		       : load_bytes(frame->bytes + spot.at, spot.field->size);
}

/* RFC 1624. UDP says with 0 that it has no checksum. */
static void mend_checksum(uint8_t *checksum, uint32_t before, uint32_t after, bool is_udp)
{
	uint16_t old = load_bytes(checksum, 2);
	uint16_t new = ~fold((uint16_t)~old + fold(~before) + fold(after));

	if (old || !is_udp)
		store_bytes(checksum, 2, !new &&is_udp ? 0xffff : new);
}

static void write_bits(struct fab_frame *frame, struct spot spot, unsigned int shift,
		       unsigned int width, uint32_t value)
{
	const struct editable *field = spot.field;
	const struct fab_layers *outer = &frame->outer;
	uint32_t before = read_word(frame, spot), after, mask;
	uint8_t *room;

	shift += field->shift;
	mask = UINT32_MAX >> (32 - width) << shift;
	after = (before & ~mask) | (value << shift & mask);
	if (field->place == IN_REGISTER) {
		frame->registers[spot.at] = after;
		return;
	}
	room = make_writable(frame);
	store_bytes(room + spot.at, field->size, after);
	if (field->place == IN_IPV4)
		mend_checksum(room + outer->l3 + IPV4_CHECKSUM_AT, before, after, false);
	if (!outer->l4 ||
	    !(field->in_pseudo_header || field->place == IN_TCP || field->place == IN_UDP))
		return;
	if (outer->protocol == IPPROTO_TCP)
		mend_checksum(room + outer->l4 + TCP_CHECKSUM_AT, before, after, false);
	else if (outer->protocol == IPPROTO_UDP)
		mend_checksum(room + outer->l4 + UDP_CHECKSUM_AT, before, after, true);
}

/* A width of 0 would be 32 bits, and stands for the whole of a narrower field too. */
static unsigned int width_of(const uint8_t *edit, const struct editable *field)
{
	return field_get(edit, EDIT_WIDTH) ?: field->width;
}

static bool fits(const struct editable *field, unsigned int shift, unsigned int width)
{
	return shift + width <= field->width;
}

const char *fab_edit_fault(const uint8_t *edit)
{
	const struct editable *field = find_spot(NULL, field_get(edit, EDIT_FIELD)).field, *target;
	unsigned int kind = field_get(edit, EDIT_KIND);

	if (kind < EDIT_SET || kind > EDIT_COPY)
		return "its action_type is not SET, ADD or COPY";
	if (!field)
		return "the model cannot change or read that field";
	if (kind == EDIT_ADD)
		return NULL;
	if (!fits(field, field_get(edit, EDIT_SHIFT), width_of(edit, field)))
		return "its offset and length go beyond the field";
	if (kind == EDIT_SET)
		return NULL;
	target = find_spot(NULL, field_get(edit, EDIT_COPY_FIELD)).field;
	if (!target)
		return "the model cannot change its dst_field";
	if (!fits(target, field_get(edit, EDIT_COPY_SHIFT), width_of(edit, field)))
		return "its dst_offset and length go beyond dst_field";
	return NULL;
}

/* An edit of a header that the frame lacks does nothing. */
static void apply_edit(struct fab_frame *frame, const uint8_t *edit)
{
	struct spot spot = find_spot(frame, field_get(edit, EDIT_FIELD)), target;
	uint32_t data = field_get(edit, EDIT_DATA), shift = field_get(edit, EDIT_SHIFT), now;

	if (!spot.field)
		return;
	now = read_word(frame, spot) >> spot.field->shift;
	switch (field_get(edit, EDIT_KIND)) {
	case EDIT_SET:
		write_bits(frame, spot, shift, width_of(edit, spot.field), data);
		break;
	case EDIT_ADD:
		write_bits(frame, spot, 0, spot.field->width, now + data);
		break;
	default:
		target = find_spot(frame, field_get(edit, EDIT_COPY_FIELD));
		if (target.field)
			write_bits(frame, target, field_get(edit, EDIT_COPY_SHIFT),
				   width_of(edit, spot.field), now >> shift);
	}
}

/* ---- Tunnels ---- */

static void mend_outer_lengths(struct fab_frame *frame, uint32_t header_length)
{
	const struct fab_layers *outer = &frame->outer;
	uint8_t *ip = frame->room + outer->l3;
	uint32_t length = frame->length - outer->l3, sum = 0;

	if (!outer->l3 || outer->l3 >= header_length)
		return;
	if (outer->l4 && outer->l4 < header_length && outer->protocol == IPPROTO_UDP) {
		store_bytes(frame->room + outer->l4 + 4, 2, frame->length - outer->l4);
		store_bytes(frame->room + outer->l4 + UDP_CHECKSUM_AT, 2, 0);
	}
	if (outer->ip_version == 6) {
		store_bytes(ip + 4, 2, length - IPV6_SIZE);
		return;
	}
	store_bytes(ip + 2, 2, length);
	store_bytes(ip + IPV4_CHECKSUM_AT, 2, 0);
	for (int i = 0; i < (ip[0] & 0xf) * 4; i += 2)
		sum += load_bytes(ip + i, 2);
	store_bytes(ip + IPV4_CHECKSUM_AT, 2, ~fold(sum));
}

bool frame_reformat(struct fab_frame *frame, const struct fab_flow_reformat *reformat)
{
	uint32_t removed = 0;

	if (reformat->kind == FAB_UNWRAP_PACKET)
		return !frame->tunnel || splice(frame, 0, frame->inner.l3 ?: frame->tunnel_payload,
						reformat->header, reformat->length);
	if (reformat->kind == FAB_WRAP_PACKET)
		removed = ETH_HLEN + frame->outer.vlans * VLAN_SIZE;
	if (!splice(frame, 0, removed, reformat->header, reformat->length))
		return false;
	mend_outer_lengths(frame, reformat->length);
	return true;
}

bool frame_change(struct fab_frame *frame, const struct fab_flow_actions *actions)
{
	const struct fab_flow_reformat *reformat = actions->reformat;
	bool unwraps = reformat && reformat->kind == FAB_UNWRAP_PACKET;

	if (actions->unwraps_frame && frame->inner.l2)
		splice(frame, 0, frame->inner.l2, NULL, 0);
	if (unwraps && !frame_reformat(frame, reformat))
		return false;
	for (unsigned int i = 0; i < actions->vlan_pops && frame->outer.vlans; i++)
		splice(frame, MACS_SIZE, VLAN_SIZE, NULL, 0);
	if (actions->edits) {
		for (uint32_t i = 0; i < actions->edits->count; i++)
			apply_edit(frame, actions->edits->list[i]);
		fab_frame_parse(frame);
	}
	for (unsigned int i = 0; i < actions->vlan_pushes; i++)
		if (!splice(frame, MACS_SIZE, 0, &(uint32_t){ htobe32(actions->vlans[i]) },
			    VLAN_SIZE))
			return false;
	return !reformat || unwraps || frame_reformat(frame, reformat);
}
