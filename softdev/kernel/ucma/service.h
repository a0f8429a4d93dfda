/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * One process's connection manager: its state, its lock, and the thread that does
 * what the kernel does in the background. It needs no descriptor or path. It lasts from the first
 * channel until the process ends, and a forked child starts its own.
 */
#ifndef UCMA_SERVICE_H
#define UCMA_SERVICE_H

#include "softdev/adapter/adapter.h"
#include "softdev/base/timer.h"
#include "softdev/cm/ports.h"
#include "softdev/kernel/ucma/index.h"
#include "softdev/kernel/ucma/ucma.h"

/* What has happened to one of the adapters. Its progress thread sets the flags, with no lock. */
struct ucma_watch {
	struct ucma_service *service;
	struct fab_watcher watcher;
	atomic_bool lost_port, lost_device;
};

struct ucma_service {
	const struct ucma_device *device;
	struct fab_adapter *adapter; /* the first, which carries the messages of all */
	unsigned int forks;	     /* the adapter's, when it started */
	pthread_mutex_t lock;	     /* for all below. No holder waits for another process */

	struct list channels;
	struct ucma_index ids, groups, connections;
	uint32_t next_id, next_group, last_connection;
	struct ucma_ports ports;
	bool has_bound_public; /* an address that other hosts can reach */

	struct fab_timers timers; /* they run on the thread, with the lock held */
	uint64_t sleeps_until;
	uint32_t ip_queries; /* that it has answered */

	/* peers.c's */
	struct ucma_index peers_by_number;
	struct list peers;
	struct fab_timer tick;

	struct ucma_watch watches[FAB_MAX_ADAPTERS]; /* outage.c's, as the device's ports */
	uint32_t faults_seen;
};

/* This process's, which it starts if need be. */
int ucma_service_get(struct ucma_device *device, struct ucma_service **service);

static inline bool ucma_service_is_inherited(const struct ucma_service *service)
{
	return service->forks != service->adapter->forks;
}

void ucma_timer_start(struct ucma_service *service, struct fab_timer *timer,
		      void (*expire)(struct fab_timer *timer), uint64_t delay_ns);

#endif
