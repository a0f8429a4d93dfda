// SPDX-License-Identifier: BSD-2-Clause
/* Reading sysfs, and discovery by it. */
#include <dirent.h>
#include <endian.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>

#include "libibverbs/discovery.h"

const char *ibv_get_sysfs_path(void)
{
	const char *path = secure_getenv("SYSFS_PATH");

	return path && *path ? path : "/sys";
}

int ibv_read_sysfs_file(const char *dir, const char *file, char *buf, size_t size)
{
	char path[PATH_MAX];
	ssize_t length;
	int fd, err;

	if (snprintf(path, sizeof(path), "%s/%s", dir, file) >= (int)sizeof(path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	fd = open(path, O_RDONLY | O_CLOEXEC);
	if (fd < 0)
		return -1;
	length = read(fd, buf, size);
	err = length < 0 ? errno : EOVERFLOW;
	close(fd);

	if (length > 0 && buf[length - 1] == '\n')
		length--;
	if (length < 0 || (size_t)length == size) {
		errno = err;
		return -1;
	}
	buf[length] = '\0';
	return length;
}

/* The number that a file starts with, or otherwise. */
static long read_number(const char *dir, const char *file, long otherwise)
{
	char text[64], *end;
	long number;

	if (ibv_read_sysfs_file(dir, file, text, sizeof(text)) < 0)
		return otherwise;
	number = strtol(text, &end, 10);
	return end == text ? otherwise : number;
}

/* Four groups of hexadecimal digits, with colons between them. */
static __be64 read_guid(const char *dir)
{
	char text[32], *next = text;
	uint64_t guid = 0;

	if (ibv_read_sysfs_file(dir, "node_guid", text, sizeof(text)) < 0)
		return 0;
	for (int group = 0; group < 4; group++) {
		guid = guid << 16 | (uint16_t)strtoul(next, &next, 16);
		if (*next++ != (group < 3 ? ':' : '\0'))
			return 0;
	}
	return htobe64(guid);
}

static int add_device(struct list *found, const char *node_name)
{
	char dir[PATH_MAX], name[IBV_SYSFS_NAME_MAX];
	struct device *device;

	snprintf(dir, sizeof(dir), "%s/class/infiniband_verbs/%s", ibv_get_sysfs_path(), node_name);
	errno = 0;
	/* Unless we are short of something, it is no device, or one that is going away. */
	if (strlen(node_name) >= sizeof(name) ||
	    ibv_read_sysfs_file(dir, "ibdev", name, sizeof(name)) <= 0)
		return errno == EMFILE || errno == ENFILE || errno == ENOMEM ? errno : 0;
	device = discovery_add(found);
	if (!device)
		return ENOMEM;
	memcpy(device->ibv.name, name, strlen(name));
	memcpy(device->ibv.dev_name, node_name, strlen(node_name));
	device->abi_version = read_number(dir, "abi_version", 0);

	snprintf(dir, sizeof(dir), "%s/class/infiniband/%s", ibv_get_sysfs_path(), name);
	device->ibv.node_type = read_number(dir, "node_type", IBV_NODE_UNKNOWN);
	device->guid = read_guid(dir);
	return 0;
}

int sysfs_find_devices(struct list *found)
{
	char path[PATH_MAX];
	struct dirent *entry;
	int err = 0;
	DIR *dir;

	snprintf(path, sizeof(path), "%s/class/infiniband_verbs", ibv_get_sysfs_path());
	dir = opendir(path);
	if (!dir)
		return errno == ENOENT ? ENOSYS : errno;
	while (!err && (entry = readdir(dir)))
		if (!strncmp(entry->d_name, "uverbs", strlen("uverbs")))
			err = add_device(found, entry->d_name);
	closedir(dir);
	return err;
}
