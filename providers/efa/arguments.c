// SPDX-License-Identifier: BSD-2-Clause
/* The checks that the efadv_ calls share, and their structs that grow. */
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "common/rules/checks.h"
#include "providers/efa/efa.h"

int efa_check_device(const char *call, struct ibv_context *context)
{
	if (vb_context_provider(context) == &vb_provider_efa)
		return 0;
	return errno = vb_reject(context, EOPNOTSUPP, RULE_WRONG_VENDOR,
				 "%s: %s is not an EFA device", call,
				 context ? context->device->name : "NULL");
}

int efa_check_limit(const char *call, struct ibv_context *context, const char *field,
		    uint32_t value, uint32_t limit)
{
	if (value <= limit)
		return 0;
	return errno = vb_reject(context, EINVAL, RULE_QP_CAP_RANGE,
				 "%s: %s is %u; %s accepts 0 to %u", call, field, value,
				 context->device->name, limit);
}

static int check_length(const char *call, const void *theirs, uint32_t inlen, size_t oldest)
{
	if (!theirs)
		return errno = vb_reject(NULL, EINVAL, RULE_MISSING_ARGUMENT,
					 "%s: the attributes are NULL", call);
	if (inlen < oldest)
		return errno = vb_reject(NULL, EINVAL, RULE_STRUCT_SIZE,
					 "%s: inlen is %u; the struct has at least %zu bytes", call,
					 inlen, oldest);
	return 0;
}

int efa_struct_in(const char *call, void *ours, size_t size, size_t oldest, const void *theirs,
		  uint32_t inlen)
{
	int err = check_length(call, theirs, inlen, oldest);

	memset(ours, 0, size);
	if (err)
		return err;
	for (size_t i = size; i < inlen; i++)
		if (((const uint8_t *)theirs)[i])
			return errno = vb_reject(NULL, EINVAL, RULE_STRUCT_TOO_NEW,
						 "%s: byte %zu of the attributes is set; this "
						 "library knows the first %zu",
						 call, i, size);
	memcpy(ours, theirs, MIN(size, inlen));
	return 0;
}

int efa_struct_out(const char *call, const void *ours, size_t size, size_t oldest, void *theirs,
		   uint32_t inlen)
{
	int err = check_length(call, theirs, inlen, oldest);

	if (err)
		return err;
	memset(theirs, 0, inlen);
	memcpy(theirs, ours, MIN(size, inlen));
	return 0;
}

void efa_explain_dmabuf(const char *call, struct ibv_context *context, int fd, uint64_t offset,
			uint64_t length, int error)
{
	struct rules_refusal why = { context->device->name };
	struct statfs filesystem = { 0 };
	struct stat status = { 0 };
	const bool is_open = !fstatfs(fd, &filesystem) && !fstat(fd, &status);
	int found = rules_dmabuf(&why, fd, is_open, filesystem.f_type == DMA_BUF_MAGIC);

	found = found ?: rules_dmabuf_range(&why, offset, length, status.st_size);
	if (found == error)
		vb_explain(context, why.rule, "%s: %s", call, why.words);
}
