// SPDX-License-Identifier: BSD-2-Clause
/* Reads vfio-user's requests, checks them and answers. Its numbers are in this machine's order. */
#include "softdev/pci/vfio_user.h"

#include <errno.h>
#include <inttypes.h>
#include <linux/vfio.h>
#include <stdio.h>
#include <sys/socket.h>
#include <unistd.h>

#include "common/rules/rules.h"

enum {
	MAX_DESCRIPTORS = 16,
	MAX_DATA = 4096,

	FLAG_TYPE = 0xf,
	FLAG_REPLY = 1,
	FLAG_NO_REPLY = 0x10,
	FLAG_ERROR = 0x20,
};

struct header {
	uint16_t id, command;
	uint32_t size; /* with this header */
	uint32_t flags, error;
};

struct version {
	uint16_t major, minor;
	char json[MAX_DATA];
};

struct dma_map {
	uint32_t argsz, flags;
	uint64_t offset, address, size;
};

struct dma_unmap {
	uint32_t argsz, flags;
	uint64_t address, size;
};

struct device_info {
	uint32_t argsz, flags, regions, interrupt_kinds;
};

/* With the capability that says which part may be mapped. */
struct region_info {
	struct vfio_region_info info;
	struct vfio_info_cap_header capability;
	uint32_t areas, reserved;
	struct vfio_region_sparse_mmap_area area;
};

struct set_interrupts {
	uint32_t argsz, flags, index, start, count;
};

struct region_access {
	uint64_t offset;
	uint32_t region, count;
	uint8_t data[MAX_DATA];
};

/* A request, over which its reply is written. */
struct exchange {
	struct pci_function *function;
	bool has_version;

	struct header header;
	union {
		struct version version;
		struct dma_map map;
		struct dma_unmap unmap;
		struct device_info device;
		struct region_info region;
		struct vfio_irq_info interrupts;
		struct set_interrupts set;
		struct region_access access;
	} body;
	size_t size; /* of the request's body */
	int fds[MAX_DESCRIPTORS];
	unsigned int fd_count;
	bool lost_fds;

	size_t reply_size;
	int reply_fd;
};

#define REFUSE(exchange, error, format, ...)                                                       \
	vb_reject((exchange)->function, error, RULE_PCI_PROTOCOL, "vfio-user command %u: " format, \
		  (exchange)->header.command, ##__VA_ARGS__)

/* ---- Commands ---- */

/* The client's JSON gives limits on requests that we never make. */
static int agree_on_version(struct exchange *exchange)
{
	struct version *version = &exchange->body.version;
	int length;

	if (version->major)
		return REFUSE(exchange, ENOTSUP, "the client speaks version %u.%u; we speak 0.0",
			      version->major, version->minor);
	version->minor = 0;
	length = snprintf(version->json, sizeof(version->json),
			  "{\"capabilities\":{\"max_msg_fds\":%d,\"max_data_xfer_size\":%d}}",
			  MAX_DESCRIPTORS, MAX_DATA);
	exchange->reply_size = offsetof(struct version, json) + length + 1;
	exchange->has_version = true;
	return 0;
}

static int map_memory(struct exchange *exchange)
{
	const struct dma_map *map = &exchange->body.map;
	struct fab_guest *guest = &exchange->function->guest;
	int err;

	/* It is a ROM or a BAR, or RAM that is not shared, whose first use will say so. */
	if (!exchange->fd_count)
		return 0;
	err = fab_guest_map(guest, map->address, map->size, exchange->fds[0], map->offset,
			    map->flags & VFIO_DMA_MAP_FLAG_WRITE);
	if (err == ERANGE)
		return REFUSE(exchange, err,
			      "%#" PRIx64 " bytes at %#" PRIx64 " need more than the device's %u "
			      "address bits",
			      map->size, map->address, guest->address_bits);
	if (err)
		return REFUSE(exchange, err, "cannot map %#" PRIx64 " bytes at %#" PRIx64 ": %s",
			      map->size, map->address, strerror(err));
	return 0;
}

static int unmap_memory(struct exchange *exchange)
{
	const struct dma_unmap *unmap = &exchange->body.unmap;
	struct fab_guest *guest = &exchange->function->guest;
	uint64_t size = unmap->size;
	int err;

	if (unmap->flags & ~VFIO_DMA_UNMAP_FLAG_ALL || (unmap->flags && (unmap->address || size)))
		return REFUSE(exchange, EINVAL,
			      "its flags are %#x; it takes none, or ALL with no range",
			      unmap->flags);
	if (unmap->flags)
		size = UINT64_C(1) << guest->address_bits;
	err = fab_guest_unmap(guest, unmap->address, size);
	if (err)
		return REFUSE(exchange, err, "cannot unmap %#" PRIx64 " bytes at %#" PRIx64 ": %s",
			      size, unmap->address, strerror(err));
	exchange->reply_size = sizeof(*unmap);
	return 0;
}

static int describe_device(struct exchange *exchange)
{
	exchange->reply_size = sizeof(exchange->body.device);
	exchange->body.device =
		(struct device_info){ sizeof(struct device_info),
				      VFIO_DEVICE_FLAGS_RESET | VFIO_DEVICE_FLAGS_PCI,
				      VFIO_PCI_NUM_REGIONS, VFIO_PCI_NUM_IRQS };
	return 0;
}

/* A client that has left too little room learns the size, and asks again. */
static void describe_mapping(struct exchange *exchange, const struct pci_bar *bar, uint32_t room)
{
	struct region_info *region = &exchange->body.region;

	region->info.flags |= VFIO_REGION_INFO_FLAG_MMAP;
	exchange->reply_fd = exchange->function->bars[region->info.index].fd;
	if (bar->mapped_size == bar->size)
		return;
	region->info.argsz = sizeof(*region);
	if (room < sizeof(*region))
		return;
	/* QEMU refuses an answer that has the flag without the capability. */
	region->info.flags |= VFIO_REGION_INFO_FLAG_CAPS;
	region->info.cap_offset = sizeof(region->info);
	region->capability.id = VFIO_REGION_INFO_CAP_SPARSE_MMAP;
	region->capability.version = 1;
	region->areas = 1;
	region->area.offset = bar->size - bar->mapped_size;
	region->area.size = bar->mapped_size;
	exchange->reply_size = sizeof(*region);
}

static int describe_region(struct exchange *exchange)
{
	struct region_info *region = &exchange->body.region;
	const uint32_t index = region->info.index, room = region->info.argsz;
	struct pci_bar bar = { index == VFIO_PCI_CONFIG_REGION_INDEX ? PCI_CONFIG_SIZE : 0 };

	if (index >= VFIO_PCI_NUM_REGIONS)
		return REFUSE(exchange, EINVAL, "it names region %u; there are %u", index,
			      VFIO_PCI_NUM_REGIONS);
	if (index < PCI_BARS)
		bar = exchange->function->device->bars[index];
	*region = (struct region_info){
		.info = { .argsz = sizeof(region->info), .index = index, .size = bar.size }
	};
	exchange->reply_size = sizeof(region->info);
	if (bar.size)
		region->info.flags = VFIO_REGION_INFO_FLAG_READ | VFIO_REGION_INFO_FLAG_WRITE;
	if (bar.mapped_size)
		describe_mapping(exchange, &bar, room);
	return 0;
}

static unsigned int count_interrupts(const struct exchange *exchange, uint32_t kind)
{
	return kind == VFIO_PCI_MSIX_IRQ_INDEX ? exchange->function->device->vectors : 0;
}

static int describe_interrupts(struct exchange *exchange)
{
	struct vfio_irq_info *info = &exchange->body.interrupts;

	if (info->index >= VFIO_PCI_NUM_IRQS)
		return REFUSE(exchange, EINVAL, "it names the kind of interrupt %u; there are %u",
			      info->index, VFIO_PCI_NUM_IRQS);
	info->argsz = exchange->reply_size = sizeof(*info);
	info->count = count_interrupts(exchange, info->index);
	info->flags = info->count ? VFIO_IRQ_INFO_EVENTFD | VFIO_IRQ_INFO_NORESIZE : 0;
	return 0;
}

static int set_interrupts(struct exchange *exchange)
{
	struct set_interrupts set = exchange->body.set;
	const unsigned int count = count_interrupts(exchange, set.index);

	if (set.flags == (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_NONE) && !set.count) {
		set.start = 0;
		set.count = count;
	} else if (set.flags != (VFIO_IRQ_SET_ACTION_TRIGGER | VFIO_IRQ_SET_DATA_EVENTFD)) {
		return REFUSE(exchange, ENOTSUP,
			      "its flags are %#x; it only sets and clears eventfds", set.flags);
	}
	if (!range_within(set.start, set.count, 0, count))
		return REFUSE(exchange, EINVAL, "it sets %u vectors from %u; that kind has %u",
			      set.count, set.start, count);
	if (exchange->fd_count && exchange->fd_count != set.count)
		return REFUSE(exchange, EINVAL, "it has %u descriptors for %u vectors",
			      exchange->fd_count, set.count);
	for (unsigned int i = 0; i < set.count; i++)
		pci_set_vector(exchange->function, set.start + i,
			       exchange->fd_count ? exchange->fds[i] : -1);
	exchange->fd_count = 0;
	return 0;
}

static int access_region(struct exchange *exchange, bool write)
{
	struct region_access *access = &exchange->body.access;
	const size_t head = offsetof(struct region_access, data);

	if (access->count > MAX_DATA || exchange->size != head + (write ? access->count : 0))
		return REFUSE(exchange, EINVAL,
			      "its count is %u, and it has %zu bytes of data; the limit is %u",
			      access->count, exchange->size - head, MAX_DATA);
	exchange->reply_size = head + (write ? 0 : access->count);
	if (access->region == VFIO_PCI_CONFIG_REGION_INDEX)
		return pci_config_access(exchange->function, access->offset, access->data,
					 access->count, write);
	return pci_bar_access(exchange->function, access->region, access->offset, access->data,
			      access->count, write);
}

static int read_region(struct exchange *exchange)
{
	return access_region(exchange, false);
}

static int write_region(struct exchange *exchange)
{
	return access_region(exchange, true);
}

static int reset_device(struct exchange *exchange)
{
	return pci_function_reset(exchange->function);
}

static const struct command {
	int (*handle)(struct exchange *exchange);
	size_t least_size;
	unsigned int most_fds;
} commands[] = {
	[1] = { agree_on_version, offsetof(struct version, json) },
	[2] = { map_memory, sizeof(struct dma_map), 1 },
	[3] = { unmap_memory, sizeof(struct dma_unmap) },
	[4] = { describe_device, sizeof(struct device_info) },
	[5] = { describe_region, sizeof(struct vfio_region_info) },
	[7] = { describe_interrupts, sizeof(struct vfio_irq_info) },
	[8] = { set_interrupts, sizeof(struct set_interrupts), MAX_DESCRIPTORS },
	[9] = { read_region, offsetof(struct region_access, data) },
	[10] = { write_region, offsetof(struct region_access, data) },
	[13] = { reset_device },
};

static int handle(struct exchange *exchange)
{
	const uint16_t number = exchange->header.command;
	const struct command *command = &commands[number < ARRAY_SIZE(commands) ? number : 0];

	if (exchange->header.flags & FLAG_TYPE)
		return REFUSE(exchange, EINVAL, "its flags are %#x, so it is no request",
			      exchange->header.flags);
	if (!command->handle)
		return REFUSE(exchange, ENOTSUP, "the server has no such command");
	if (!exchange->has_version && command->handle != agree_on_version)
		return REFUSE(exchange, EINVAL, "the version must be agreed on first");
	if (exchange->size < command->least_size)
		return REFUSE(exchange, EINVAL, "its body has %zu bytes; it needs %zu",
			      exchange->size, command->least_size);
	if (exchange->lost_fds || exchange->fd_count > command->most_fds)
		return REFUSE(exchange, EINVAL,
			      "it has more than %u descriptors, or the server has none free",
			      command->most_fds);
	return command->handle(exchange);
}

/* ---- The socket ---- */

union descriptors {
	struct cmsghdr header;
	char room[CMSG_SPACE(MAX_DESCRIPTORS * sizeof(int))];
};

static void take_descriptors(struct exchange *exchange, struct msghdr *message)
{
	exchange->lost_fds |= message->msg_flags & MSG_CTRUNC;
	for (struct cmsghdr *part = CMSG_FIRSTHDR(message); part;
	     part = CMSG_NXTHDR(message, part)) {
		for (size_t at = 0; part->cmsg_type == SCM_RIGHTS && CMSG_LEN(at) < part->cmsg_len;
		     at += sizeof(int)) {
			int fd;

			memcpy(&fd, CMSG_DATA(part) + at, sizeof(fd));
			if (exchange->fd_count < MAX_DESCRIPTORS) {
				exchange->fds[exchange->fd_count++] = fd;
			} else {
				exchange->lost_fds = true;
				close(fd);
			}
		}
	}
}

/* False if the client has left. */
static bool receive(struct exchange *exchange, int socket, void *to, size_t size)
{
	for (struct iovec rest = { to, size }; rest.iov_len;) {
		union descriptors control;
		struct msghdr message = { .msg_iov = &rest,
					  .msg_iovlen = 1,
					  .msg_control = &control,
					  .msg_controllen = sizeof(control) };
		ssize_t got = recvmsg(socket, &message, MSG_CMSG_CLOEXEC);

		if (got < 0 && errno == EINTR)
			continue;
		if (got <= 0)
			return false;
		take_descriptors(exchange, &message);
		rest = (struct iovec){ (char *)rest.iov_base + got, rest.iov_len - got };
	}
	return true;
}

static bool reply(struct exchange *exchange, int socket, int error)
{
	const size_t size = error ? 0 : exchange->reply_size;
	struct header header = { exchange->header.id, exchange->header.command,
				 sizeof(header) + size, FLAG_REPLY | (error ? FLAG_ERROR : 0),
				 error };
	struct iovec parts[] = { { &header, sizeof(header) }, { &exchange->body, size } };
	struct msghdr message = { .msg_iov = parts, .msg_iovlen = ARRAY_SIZE(parts) };
	union descriptors control = { 0 };
	ssize_t sent;

	if (!error && exchange->reply_fd >= 0) {
		control.header = (struct cmsghdr){ .cmsg_len = CMSG_LEN(sizeof(int)),
						   .cmsg_level = SOL_SOCKET,
						   .cmsg_type = SCM_RIGHTS };
		memcpy(control.room + CMSG_LEN(0), &exchange->reply_fd, sizeof(int));
		message.msg_control = &control;
		message.msg_controllen = CMSG_SPACE(sizeof(int));
	}
	/* A Unix socket takes so short a message whole, or not at all. */
	do
		sent = sendmsg(socket, &message, MSG_NOSIGNAL);
	while (sent < 0 && errno == EINTR);
	return sent == (ssize_t)header.size;
}

/* ESHUTDOWN if the client has left. */
static int serve_request(struct exchange *exchange, int socket)
{
	const struct header *header = &exchange->header;
	int error;

	if (!receive(exchange, socket, &exchange->header, sizeof(*header)))
		return ESHUTDOWN;
	if (header->size < sizeof(*header) ||
	    header->size - sizeof(*header) > sizeof(exchange->body))
		return REFUSE(exchange, EPROTO, "its size is %u; a message has %zu to %zu bytes",
			      header->size, sizeof(*header),
			      sizeof(*header) + sizeof(exchange->body));
	exchange->size = header->size - sizeof(*header);
	if (!receive(exchange, socket, &exchange->body, exchange->size))
		return ESHUTDOWN;
	exchange->reply_size = 0;
	exchange->reply_fd = -1;
	error = handle(exchange);
	return header->flags & FLAG_NO_REPLY || reply(exchange, socket, error) ? 0 : ESHUTDOWN;
}

int vfio_user_serve(struct pci_function *function, int socket)
{
	struct exchange exchange = { .function = function };
	int err;

	do {
		exchange.lost_fds = false;
		err = serve_request(&exchange, socket);
		while (exchange.fd_count)
			close(exchange.fds[--exchange.fd_count]);
	} while (!err);
	return err == ESHUTDOWN ? 0 : err;
}
