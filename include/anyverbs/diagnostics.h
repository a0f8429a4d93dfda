/* SPDX-License-Identifier: BSD-2-Clause */
/*
 * Whoever detects an error explains it in one line: a stable rule id, then the call, the field,
 * its value and the limit. Link with -lanyverbs. See docs/debugging.md.
 */
#ifndef ANYVERBS_DIAGNOSTICS_H
#define ANYVERBS_DIAGNOSTICS_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

struct vb_diagnostic {
	uint64_t serial;  /* how many diagnostics this thread has raised; 0 before the first */
	const char *rule; /* such as "qp-bad-transition"; "" before the first */
	const char *message;
};

/* The calling thread's latest diagnostic, printed or not. Its next one overwrites it. */
const struct vb_diagnostic *vb_last_diagnostic(void);

/*
 * Records a diagnostic and, if ANYVERBS_LOG asks, prints it once for each rule and object.
 * object is any address that identifies the subject, or NULL. Keeps errno; never allocates.
 */
void vb_explain(const void *object, const char *rule, const char *format, ...)
	__attribute__((cold, format(printf, 3, 4)));

/* For a refusal that correct programs provoke on purpose. Only ANYVERBS_LOG=all prints it. */
void vb_explain_probe(const char *rule, const char *format, ...)
	__attribute__((cold, format(printf, 2, 3)));

/* As vb_explain(), and returns error. */
#define vb_reject(object, error, rule, ...) (vb_explain(object, rule, __VA_ARGS__), (error))

/* Call when object ends, so that the next one at its address is explained afresh. */
void vb_forget(const void *object);

#ifdef __cplusplus
}
#endif

#endif
