#include "lib/protocol/profile_part.h"

struct profile_part *profile_part_ref(struct profile_part *part)
{
    references_take(&part->references);
    return part;
}

void profile_part_unref(struct profile_part *part)
{
    if (!part || !references_drop(&part->references))
        return;
    free(part->header);
    buffer_release(&part->data);
    free(part);
}
