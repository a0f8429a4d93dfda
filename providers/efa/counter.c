// SPDX-License-Identifier: BSD-2-Clause
/* Completion counters: two words that the device writes, each in memory of the user's choice. */
#include <inttypes.h>

#include "providers/efa/efa.h"

static const char *const word_names[] = {
	[VB_CNTR_COMPLETIONS] = "comp_cntr_ext_mem",
	[VB_CNTR_ERRORS] = "err_cntr_ext_mem",
};

/* Fills in what the kernel is told of a word, and where the library reads it. */
static void place_word(struct efa_counter *counter, enum vb_cntr_entry entry,
		       const struct efadv_memory_location *external, struct kabi_buffer_desc *desc)
{
	const void *word = external ? (void *)external->ptr : &counter->own_words[entry];

	*desc = (struct kabi_buffer_desc){ .length = sizeof(uint64_t) };
	if (external && external->type == EFADV_MEMORY_LOCATION_DMABUF) {
		desc->type = KABI_BUFFER_TYPE_DMABUF;
		desc->fd = external->dmabuf.fd;
		desc->addr = external->dmabuf.offset;
	} else {
		desc->type = KABI_BUFFER_TYPE_VA;
		desc->addr = (uintptr_t)word;
	}
	counter->base.word[entry] = word;
}

static int check_word(const struct efa_counter *counter, enum vb_cntr_entry entry,
		      const struct kabi_buffer_desc *desc)
{
	const uint64_t *word = counter->base.word[entry];

	if (!((desc->addr | (uintptr_t)word) % sizeof(*word)))
		return 0;
	return vb_reject(counter->base.ibv.context, EINVAL, RULE_CNTR_WORD_ALIGNMENT,
			 "efadv_create_comp_cntr: %s has ptr %p and lies at %#" PRIx64
			 "; both must be multiples of 8",
			 word_names[entry], (const void *)word, (uint64_t)desc->addr);
}

int efa_counter_create(struct ibv_comp_cntr *ibv, const struct ibv_comp_cntr_init_attr *attr,
		       const void *driver_attr)
{
	const struct efadv_comp_cntr_init_attr *dv = driver_attr;
	const struct efadv_memory_location *external[2] = { NULL, NULL };
	struct efa_counter *counter = EFA_OF(counter, ibv);
	struct kabi_buffer_desc desc[2];
	const uint64_t serial = vb_last_diagnostic()->serial;
	struct vb_attrs extra = { 0 };
	int err;

	if (attr->type != IBV_COMP_CNTR_TYPE_WRS)
		return vb_reject(ibv->context, EOPNOTSUPP, RULE_CNTR_TYPE,
				 "ibv_create_comp_cntr: type is %d; %s counts only work requests",
				 attr->type, ibv->context->device->name);
	if (dv && dv->flags & EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM)
		external[VB_CNTR_COMPLETIONS] = &dv->comp_cntr_ext_mem;
	if (dv && dv->flags & EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM)
		external[VB_CNTR_ERRORS] = &dv->err_cntr_ext_mem;

	for (enum vb_cntr_entry entry = VB_CNTR_COMPLETIONS; entry <= VB_CNTR_ERRORS; entry++) {
		place_word(counter, entry, external[entry], &desc[entry]);
		err = check_word(counter, entry, &desc[entry]);
		if (err)
			return err;
	}
	vb_attrs_in(&extra, KABI_EFA_ATTR_CREATE_COMP_CNTR_COMP_BUFFER, &desc[VB_CNTR_COMPLETIONS],
		    sizeof(*desc));
	vb_attrs_in(&extra, KABI_EFA_ATTR_CREATE_COMP_CNTR_ERR_BUFFER, &desc[VB_CNTR_ERRORS],
		    sizeof(*desc));
	err = vb_cmd_create_comp_cntr(ibv, &extra);
	for (size_t i = 0; err && i < ARRAY_SIZE(desc) && vb_last_diagnostic()->serial == serial;
	     i++)
		if (desc[i].type == KABI_BUFFER_TYPE_DMABUF)
			efa_explain_dmabuf("efadv_create_comp_cntr", ibv->context, desc[i].fd,
					   desc[i].addr, desc[i].length, err);
	return err;
}

/* The core reads every word that has an address. */
int efa_counter_refuse_read(struct ibv_comp_cntr *counter, enum vb_cntr_entry entry,
			    uint64_t *value)
{
	return vb_reject(counter, EOPNOTSUPP, RULE_CNTR_WORD_UNMAPPED,
			 "ibv_read_%scomp_cntr: the word is in a dma-buf, and %s.ptr was NULL",
			 entry == VB_CNTR_ERRORS ? "err_" : "", word_names[entry]);
}

static int check_location(struct ibv_context *context, enum vb_cntr_entry entry,
			  const struct efadv_memory_location *location)
{
	if (location->type <= EFADV_MEMORY_LOCATION_DMABUF)
		return 0;
	return errno = vb_reject(context, EOPNOTSUPP, RULE_CNTR_WORD_LOCATION,
				 "efadv_create_comp_cntr: %s.type is %u; it is 0 for an address or "
				 "1 for a dma-buf",
				 word_names[entry], location->type);
}

struct ibv_comp_cntr *efadv_create_comp_cntr(struct ibv_context *context,
					     struct ibv_comp_cntr_init_attr *attr,
					     struct efadv_comp_cntr_init_attr *efa_attr,
					     uint32_t inlen)
{
	BRIDGE_DIRECT(NULL, efadv_create_comp_cntr, context, attr, efa_attr, inlen);

	const uint32_t flags = EFADV_COMP_CNTR_INIT_WITH_COMP_EXTERNAL_MEM |
			       EFADV_COMP_CNTR_INIT_WITH_ERR_EXTERNAL_MEM;
	struct efadv_comp_cntr_init_attr dv;

	if (efa_check_device(__func__, context) ||
	    efa_struct_in(__func__, &dv, sizeof(dv), sizeof(dv), efa_attr, inlen) ||
	    dv_check_bits(__func__, context, EOPNOTSUPP, "comp_mask", dv.comp_mask, 0) ||
	    dv_check_bits(__func__, context, EOPNOTSUPP, "flags", dv.flags, flags) ||
	    check_location(context, VB_CNTR_COMPLETIONS, &dv.comp_cntr_ext_mem) ||
	    check_location(context, VB_CNTR_ERRORS, &dv.err_cntr_ext_mem))
		return NULL;
	return vb_create_comp_cntr(context, attr, &dv);
}
