// SPDX-License-Identifier: BSD-2-Clause
/* The list of taps, and the hooks whose answers matter. */
#include "softdev/transport/tap.h"

struct tap *taps;

void tap_add(struct tap *tap)
{
	tap->next = taps;
	taps = tap;
}

enum step taps_decide(struct fab_qp *qp, const struct fab_request *request)
{
	enum step step = STEP_PROCEED;

	for (const struct tap *tap = taps; tap && step == STEP_PROCEED; tap = tap->next)
		if (tap->request_step)
			step = tap->request_step(qp, request);
	return step;
}

cold_path bool taps_defer_answer(struct fab_qp *qp, struct link *link, struct packet *packet)
{
	for (const struct tap *tap = taps; tap && !packet->head.verdict; tap = tap->next)
		if (tap->defers_answer && tap->defers_answer(qp, link, packet))
			return true;
	return false;
}

bool taps_divert(struct lane *lane, const struct sge_list *list, uint64_t offset, const char *bytes,
		 size_t size)
{
	for (const struct tap *tap = taps; tap; tap = tap->next)
		if (tap->divert && tap->divert(lane, list, offset, bytes, size))
			return true;
	return false;
}

void request_note_retired(struct fab_qp *qp, const struct fab_request *request,
			  enum ibv_wc_status status)
{
	TAP(request_retired, qp, request, status);
	if (qp->is_draining)
		requests_check_drained(qp);
}
