// SPDX-License-Identifier: BSD-2-Clause
/* Which fabric the environment names, and the addresses of its one port. */
#include <fcntl.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "softdev/fabric/fabric.h"
#include "softdev/fabric/folder.h"

enum {
	NAME_MAX_LENGTH = 48,
	FIRST_LID = 2 /* 1 is the subnet manager's */
};

/* Read once: a program that edits its environment later must not split in two. */
static struct {
	struct fab_identity identity;
	char runtime_dir[256], name[NAME_MAX_LENGTH + 2], device[16];
} settings;

static pthread_once_t settings_once = PTHREAD_ONCE_INIT;

static void read_setting(char *value, size_t size, const char *variable, const char *fallback)
{
	const char *text = getenv(variable);

	strncpy(value, text && *text ? text : fallback, size - 1);
}

static uint64_t hash(uint64_t state, const void *data, size_t size)
{
	for (size_t i = 0; i < size; i++)
		state = (state ^ ((const uint8_t *)data)[i]) * UINT64_C(0x100000001b3);
	return state;
}

/* Another boot, user, runtime filesystem or name is another network, so gets other addresses. */
static uint64_t hash_fabric(void)
{
	uint64_t state = UINT64_C(0xcbf29ce484222325);
	int fd = open("/proc/sys/kernel/random/boot_id", O_RDONLY | O_CLOEXEC);
	char boot[64] = "";
	uid_t user = geteuid();
	struct stat runtime;

	if (fd < 0 || read(fd, boot, sizeof(boot)) < 0)
		gethostname(boot, sizeof(boot));
	if (fd >= 0)
		close(fd);
	state = hash(state, boot, sizeof(boot));
	state = hash(state, &user, sizeof(user));
	if (!stat(settings.runtime_dir, &runtime)) {
		state = hash(state, &runtime.st_dev, sizeof(runtime.st_dev));
		state = hash(state, &runtime.st_ino, sizeof(runtime.st_ino));
	}
	state = hash(state, settings.name, sizeof(settings.name));
	return hash(state, settings.device, sizeof(settings.device));
}

static void read_settings(void)
{
	const uint64_t locally_administered = UINT64_C(0x02) << 56;
	struct fab_identity *identity = &settings.identity;
	const char *link = getenv("ANYVERBS_LINK");
	uint64_t digest;

	read_setting(settings.runtime_dir, sizeof(settings.runtime_dir), "ANYVERBS_RUNTIME_DIR",
		     "/dev/shm");
	read_setting(settings.name, sizeof(settings.name), "ANYVERBS_FABRIC", "default");
	read_setting(settings.device, sizeof(settings.device), "ANYVERBS_DEVICE", "shm");
	digest = hash_fabric();

	identity->ethernet = link && !strcmp(link, "ethernet");
	identity->guid = locally_administered | digest >> 8;
	if (!identity->ethernet)
		identity->lid = FIRST_LID + digest % (FAB_FIRST_MLID - FIRST_LID);
}

const struct fab_identity *fab_identity(void)
{
	pthread_once(&settings_once, read_settings);
	return &settings.identity;
}

const char *fab_runtime_dir(void)
{
	fab_identity();
	return settings.runtime_dir;
}

const char *fab_name(void)
{
	fab_identity();
	return settings.name;
}

const char *fab_device_name(void)
{
	fab_identity();
	return settings.device;
}

bool fab_name_is_valid(const char *name)
{
	size_t length =
		strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-.");

	return length && length <= NAME_MAX_LENGTH && !name[length] && name[0] != '.';
}
