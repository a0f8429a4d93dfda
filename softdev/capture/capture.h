/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * A process's side of `anyverbs run --capture`. A request and its answer are recorded by the
 * requester, or else by the responder if the requester is not in the same capture.
 */
#ifndef CAPTURE_CAPTURE_H
#define CAPTURE_CAPTURE_H

#include "softdev/capture/record.h"

/* Before lanes are made. It adds the tap once, if there is a capture. */
void capture_start(const struct fab_subnet *subnet);

#pragma GCC visibility push(default)

bool fab_capture_is_on(const struct fab_subnet *subnet);

/* Whether another process, or one of its lanes, writes to the capture that this one does. */
bool fab_capture_includes(struct fab_subnet *subnet, lane_id other);

/*
 * A path between two ports, of which either may be 0. `path` has the addresses that a request
 * named; those that it lacks are taken from the ports.
 */
void fab_capture_complete_path(struct fab_subnet *subnet, struct capture_path *path,
			       fab_port_id requester, fab_port_id responder);

/* Stamps the record and sends it. `data` is NULL, or has packet.size bytes. It keeps errno. */
void fab_capture_write(struct fab_subnet *subnet, struct capture_record *record, const void *data);

#pragma GCC visibility pop

#endif
