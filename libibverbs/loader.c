// SPDX-License-Identifier: BSD-2-Clause
/* Finds the manifest that matches a device, and loads that one plugin. See anyverbs-provider(7). */
#include <dirent.h>
#include <dlfcn.h>
#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>

#include "libibverbs/core.h"

#define MANIFEST_SUFFIX ".provider"
#define MODALIAS_MAX 256
#define RDMA_CORE_PACKAGES "rdma-core's drivers (Debian's ibverbs-providers, Fedora's libibverbs)"

/* Never unloaded. The lock on the list of devices guards it. */
static struct list providers = LIST_INITIALIZER(providers);

static char builtin_dir[PATH_MAX];

/* At load time, because a relative path to this library means nothing after a chdir(). */
__attribute__((constructor)) static void find_builtin_dir(void)
{
	Dl_info self;
	char *path;

	if (!dladdr(builtin_dir, &self) || !(path = realpath(self.dli_fname, NULL)))
		return;
	*strrchr(path, '/') = '\0';
	snprintf(builtin_dir, sizeof(builtin_dir), "%s/" PROVIDER_SUBDIR, path);
	free(path);
}

struct match {
	char name[sizeof(((struct provider *)0)->name)];
	char library[PATH_MAX];
	uint32_t driver_id;
};

/* Where the kernel and the manifest both give a driver id, that alone decides. */
static bool manifest_matches(const char *path, const struct device *device, const char *modalias,
			     uint32_t *driver_id)
{
	char line[320], key[32], value[256];
	FILE *file = fopen(path, "re");
	bool pattern_matches = false;

	*driver_id = 0;
	if (!file)
		return false;
	while (fgets(line, sizeof(line), file)) {
		if (sscanf(line, "%31s %255s", key, value) != 2)
			continue;
		if (!strcmp(key, "driver-id"))
			*driver_id = strtoul(value, NULL, 10);
		else if (!strcmp(key, "modalias"))
			pattern_matches |= !fnmatch(value, modalias, 0);
		else if (!strcmp(key, "name"))
			pattern_matches |= !fnmatch(value, device->ibv.name, 0);
	}
	fclose(file);
	return device->driver_id && *driver_id ? device->driver_id == *driver_id : pattern_matches;
}

static int is_manifest(const struct dirent *entry)
{
	return !fnmatch("?*" MANIFEST_SUFFIX, entry->d_name, FNM_PERIOD);
}

static bool search_dir(const char *dir, const struct device *device, const char *modalias,
		       struct match *match)
{
	struct dirent **entries;
	int count = scandir(dir, &entries, is_manifest, alphasort);
	bool found = false;

	for (int i = 0; i < count; i++) {
		const char *file = entries[i]->d_name;
		int stem = strlen(file) - strlen(MANIFEST_SUFFIX);
		char path[PATH_MAX];

		if (!found && stem < (int)sizeof(match->name) &&
		    snprintf(path, sizeof(path), "%s/%s", dir, file) < (int)sizeof(path) &&
		    manifest_matches(path, device, modalias, &match->driver_id)) {
			snprintf(match->name, sizeof(match->name), "%.*s", stem, file);
			found = snprintf(match->library, sizeof(match->library), "%s/%s.so", dir,
					 match->name) < (int)sizeof(match->library);
		}
		free(entries[i]);
	}
	if (count >= 0)
		free(entries);
	return found;
}

/* For a program that clears its environment before its first call. */
static char first_user_path[PATH_MAX];

__attribute__((constructor)) static void remember_user_path(void)
{
	snprintf(first_user_path, sizeof(first_user_path), "%s",
		 secure_getenv("ANYVERBS_PROVIDER_PATH") ?: "");
}

static const char *user_path(void)
{
	return secure_getenv("ANYVERBS_PROVIDER_PATH") ?: first_user_path;
}

static bool search(const struct device *device, const char *modalias, struct match *match)
{
	for (const char *next = user_path(); *next; next += *next == ':') {
		int length = strcspn(next, ":");
		char dir[PATH_MAX];

		snprintf(dir, sizeof(dir), "%.*s", length, next);
		if (search_dir(dir, device, modalias, match))
			return true;
		next += length;
	}
	return search_dir(builtin_dir, device, modalias, match);
}

/* Only the message depends on this: plugins take the names of the kernel's drivers. */
static void guess_plugin(const struct device *device, char *name, size_t size)
{
	static const char *const by_driver_id[] = {
		NULL,	  "mlx5", "mlx4",  "cxgb3",	 "cxgb4", "mthca", "bnxt_re",
		"ocrdma", "nes",  "irdma", "vmw_pvrdma", "qedr",  "hns",   "usnic",
		"rxe",	  "hfi1", "qib",   "efa",	 "siw",	  "erdma", "mana",
	};
	const char *device_name = device->ibv.name;
	int length = strlen(device_name);

	if (device->driver_id && device->driver_id < ARRAY_SIZE(by_driver_id)) {
		snprintf(name, size, "%s", by_driver_id[device->driver_id]);
		return;
	}
	/* mlx5_0 and rxe0 */
	while (length > 1 && device_name[length - 1] >= '0' && device_name[length - 1] <= '9')
		length--;
	snprintf(name, size, "%.*s", length - (device_name[length - 1] == '_'), device_name);
}

static int load(struct device *device, const struct match *match)
{
	void *library = dlopen(match->library, RTLD_NOW | RTLD_LOCAL | RTLD_NODELETE);
	char symbol[sizeof("vb_provider_") + sizeof(match->name)];
	const struct vb_provider_ops *table;
	struct provider *provider;

	snprintf(symbol, sizeof(symbol), "vb_provider_%s", match->name);
	table = library ? dlsym(library, symbol) : NULL;
	if (!table || table->size < sizeof(table->size))
		return vb_reject(device_subject(device), ENOENT, RULE_PROVIDER_UNUSABLE,
				 "ibv_get_device_list: %s is left out because its provider %s does "
				 "not load: %s",
				 device->ibv.name, match->library,
				 table ? "its table has no size" : dlerror());

	list_for_each(struct provider, known, &providers, link) {
		if (known->table == table) {
			device->provider = known;
			return 0;
		}
	}
	provider = calloc(1, sizeof(*provider));
	if (!provider)
		return ENOMEM;
	provider->table = table;
	memcpy(provider->name, match->name, sizeof(provider->name));
	/* An older plugin has a shorter table, and the slots that it never knew stay empty. */
	memcpy(&provider->ops, table, MIN(table->size, sizeof(provider->ops)));
	list_append(&providers, &provider->link);
	device->provider = provider;
	return 0;
}

static void read_modalias(const struct device *device, char *modalias)
{
	if (ibv_read_sysfs_file(device->ibv.dev_path, "device/modalias", modalias, MODALIAS_MAX) <
		    0 &&
	    ibv_read_sysfs_file(device->ibv.ibdev_path, "device/modalias", modalias, MODALIAS_MAX) <
		    0)
		modalias[0] = '\0';
}

int loader_bind(struct device *device)
{
	struct match match = { 0 };
	char modalias[MODALIAS_MAX];

	read_modalias(device, modalias);
	if (!search(device, modalias, &match) || vb_is_bridged(match.name))
		return 0;
	/* Every ioctl carries the id, and sysfs does not tell it. */
	if (!device->driver_id)
		device->driver_id = match.driver_id;
	return load(device, &match);
}

int loader_bridge(struct device *device)
{
	char modalias[MODALIAS_MAX], plugin[IBV_SYSFS_NAME_MAX], theirs[512];
	const char *chosen = secure_getenv("ANYVERBS_RDMA_CORE");
	struct match match = { 0 };

	if (bridge_claim(device))
		return 0;
	if (rdma_core)
		snprintf(theirs, sizeof(theirs), "the rdma-core in %s has no driver for it",
			 rdma_core->folder);
	else if (bridge_load_error())
		snprintf(theirs, sizeof(theirs), "rdma-core does not load (%s)",
			 bridge_load_error());
	else
		snprintf(theirs, sizeof(theirs), "no rdma-core was found%s",
			 chosen && *chosen ? " in ANYVERBS_RDMA_CORE" : "");
	read_modalias(device, modalias);
	if (search(device, modalias, &match))
		return vb_reject(device_subject(device), ENOENT, RULE_PROVIDER_MISSING,
				 "ibv_get_device_list: %s is left out because ANYVERBS_BRIDGE "
				 "names %s, and %s; install " RDMA_CORE_PACKAGES
				 ", or change the setting",
				 device->ibv.name, match.name, theirs);
	guess_plugin(device, plugin, sizeof(plugin));
	return vb_reject(
		device_subject(device), ENOENT, RULE_PROVIDER_MISSING,
		"ibv_get_device_list: %s (driver id %u, modalias %s) is left out because no "
		"provider claims it, and %s; install " RDMA_CORE_PACKAGES
		", or %s.so and %s" MANIFEST_SUFFIX
		" in a folder of ANYVERBS_PROVIDER_PATH or in %s",
		device->ibv.name, device->driver_id, *modalias ? modalias : "unknown", theirs,
		plugin, plugin, builtin_dir);
}
