/* SPDX-License-Identifier: BSD-2-Clause */
/* `anyverbs devices --watch`: a line for each device that comes or goes. */
#include "tools/watch.h"

#include <errno.h>
#include <libudev.h>
#include <poll.h>
#include <stdlib.h>

#include "common/util.h"
#include "tools/command.h"
#include "tools/discovery.h"
#include "tools/json.h"

/* A software device has no kernel to announce it. */
#define SOFTWARE_POLL_MS 100

/* The kernel's events come even with no udev daemon; the daemon's come once it has renamed. */
static const char *const sources[] = { "kernel", "udev" };

static struct udev_monitor *open_monitor(struct udev *udev, const char *source)
{
	struct udev_monitor *monitor = udev ? udev_monitor_new_from_netlink(udev, source) : NULL;
	int result = monitor ? 0 : -errno;

	result = result
			 ?: udev_monitor_filter_add_match_subsystem_devtype(monitor, "infiniband",
									    NULL);
	result = result
			 ?: udev_monitor_filter_add_match_subsystem_devtype(
				    monitor, "infiniband_verbs", NULL);
	result = result ?: udev_monitor_enable_receiving(monitor);
	if (result < 0)
		die(EXIT_FAILURE, "cannot listen to %s events: %s", source, strerror(-result));
	return monitor;
}

/* A device is the same object in every list, for as long as it lasts. */
static void report(const char *event, struct ibv_device **list, struct ibv_device **unless_in,
		   bool as_json)
{
	for (; *list; list++) {
		struct ibv_device **other = unless_in;

		while (*other && *other != *list)
			other++;
		if (*other)
			continue;
		if (as_json) {
			printf("{\"event\": \"%s\", \"name\": ", event);
			json_string((*list)->name);
			printf(", \"guid\": \"%s\"}\n", discovery_guid(*list).text);
		} else {
			printf("%-8s %s  guid %s\n", event, (*list)->name,
			       discovery_guid(*list).text);
		}
	}
	if (fflush(stdout))
		finish(EXIT_FAILURE);
}

void watch_devices(bool as_json)
{
	struct udev_monitor *monitors[ARRAY_SIZE(sources)];
	struct pollfd waits[ARRAY_SIZE(sources)];
	size_t count = discovery_is_software() ? 0 : ARRAY_SIZE(sources);
	struct udev *udev = udev_new();
	struct ibv_device **known;

	/* Listening comes first, so that nothing can happen unseen after the first list. */
	for (size_t i = 0; i < count; i++) {
		monitors[i] = open_monitor(udev, sources[i]);
		waits[i] = (struct pollfd){ udev_monitor_get_fd(monitors[i]), POLLIN };
	}
	known = discovery_list();
	report("present", known, (struct ibv_device *[]){ NULL }, as_json);
	for (;;) {
		struct ibv_device **now;

		if (poll(waits, count, count ? -1 : SOFTWARE_POLL_MS) < 0 && errno != EINTR)
			die(EXIT_FAILURE, "cannot wait for events: %m");
		for (size_t i = 0; i < count; i++)
			if (waits[i].revents)
				udev_device_unref(udev_monitor_receive_device(monitors[i]));
		now = discovery_list();
		report("removed", known, now, as_json);
		report("added", now, known, as_json);
		discovery_free(known);
		known = now;
	}
}
