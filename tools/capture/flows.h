/* SPDX-License-Identifier: BSD-2-Clause */
/* Turns records into the packets that a wire would carry. A flow is one QP's requests. */
#ifndef CAPTURE_FLOWS_H
#define CAPTURE_FLOWS_H

#include "tools/capture/pcapng.h"

struct flows {
	struct pcapng *file;
	void *tree; /* for tsearch() */
};

/* `data` has the `size` bytes that followed the record. False if it is no record, or for memory. */
bool flows_take(struct flows *flows, const struct capture_record *record, const uint8_t *data,
		size_t size);
void flows_end(struct flows *flows);

#endif
