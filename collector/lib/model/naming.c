#include "lib/model/naming.h"

#include "lib/base/text.h"

#include <stdio.h>

struct full_name naming_full(const char *namespace, const char *pod, const char *name)
{
    struct full_name full;
    bool has_pod = pod && *pod, has_namespace = has_pod && namespace && *namespace;
    snprintf(full.text, sizeof full.text, "%s%s%s%s%s", has_namespace ? namespace : "",
             has_namespace ? "/" : "", has_pod ? pod : "", has_pod ? "/" : "", name);
    return full;
}

static const char *digits_of(const char *image_id)
{
    return text_after(image_id, "sha256:") ?: image_id;
}

bool naming_is_image(const char *image, const char *image_id, const char *typed)
{
    if (text_equal(image, typed))
        return true;
    return image_id && strlen(digits_of(typed)) >= SHORT_ID_DIGITS &&
           text_after(digits_of(image_id), digits_of(typed));
}
