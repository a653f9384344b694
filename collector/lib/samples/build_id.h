/* Finding GNU build ids. As in the kernel's records, only the first BUILD_ID_MAX bytes count. */
#pragma once

#include "lib/samples/record.h"

/* Where the id lies in an ELF file. -ENODATA if it has none. */
int build_id_locate(int fd, uint64_t *ret_offset, size_t *ret_size);

/* Each leaves the size 0 if there is none. */
void build_id_of_kernel(struct file_identity *ret);
void build_id_of_vdso(struct file_identity *ret);
