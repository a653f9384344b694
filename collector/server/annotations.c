#include "server/annotations.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/protocol/protocol.h"
#include "lib/text/near_matches.h"
#include "lib/text/parse.h"

#define LABEL_PREFIX PROTOCOL_ANNOTATION_PREFIX "label."
#define EVENTS_TEXT_MAX (8 * KIB)
#define KEYWORD_MAX 64
#define FREQUENCY_MAX 1000000000 /* the settings cap it further */

char *limited_text(json_object *string, size_t limit, const char *what, const char *setting,
                   struct warnings *warnings)
{
    /* Room for one more character shows whether any was left out. */
    const char *bytes = json_object_get_string(string);
    size_t length = (size_t)json_object_get_string_len(string);
    AUTO_FREE char *text = text_valid_copy(bytes, length, limit + 4);
    if (strlen(text) <= limit)
        return MOVE(text);

    warnings_add(warnings, "%s is cut to the limit of %zu bytes%s%s", what, limit,
                 setting ? ", the collector's " : "", setting ?: "");
    return text_valid_copy(bytes, length, limit);
}

static int apply_enable(struct registration *registration, char **value, struct error *error)
{
    bool enable;
    int r = parse_boolean(*value, &enable, error);
    if (r == 0)
        registration->enable = enable ? CHOICE_YES : CHOICE_NO;
    return r;
}

static int apply_profile(struct registration *registration, char **value, struct error *error)
{
    if (parse_boolean(text_trim(*value), &registration->profile, error) == 0) {
        registration->declines_profile = !registration->profile;
        return 0;
    }
    AUTO_FREE char *kinds = must_strdup(*value);
    bool cpu = false, off_cpu = false;
    for (char *rest = kinds; rest;) {
        const char *kind = text_trim(strsep(&rest, ",;")); /* podman splits at commas */
        if (strcasecmp(kind, "cpu") != 0 && strcasecmp(kind, PROTOCOL_OFF_CPU) != 0)
            return FAIL(error, -EINVAL,
                        "'%s' is not a kind of profile: write cpu, off-cpu, cpu;off-cpu, or false", kind);
        *(strcasecmp(kind, "cpu") == 0 ? &cpu : &off_cpu) = true;
    }
    registration->profile = cpu;
    registration->off_cpu = off_cpu;
    return 0;
}

static int apply_frequency(struct registration *registration, char **value, struct error *error)
{
    return parse_number(*value, 1, FREQUENCY_MAX, &registration->frequency, error);
}

static int replace_text(char **field, char **value, struct error *error)
{
    AUTO_FREE char *copy = must_strdup(*value);
    if (!*text_trim(copy))
        return FAIL(error, -EINVAL, "it is empty");
    free(*field);
    *field = MOVE(*value);
    return 0;
}

static int apply_events(struct registration *registration, char **value, struct error *error)
{
    return replace_text(&registration->events, value, error);
}

static void shorten(char **text, size_t limit, const char *what, struct registration *registration)
{
    AUTO_JSON json_object *whole = limit > 0 ? json_object_new_string(*text) : NULL;
    if (whole) {
        free(*text);
        *text = limited_text(whole, limit, what, NAME_SETTING, &registration->run->warnings);
    }
}

static int apply_name(struct registration *registration, char **value, struct error *error)
{
    shorten(value, registration->limits.name, "name", registration);
    return replace_text(&registration->run->container->name, value, error);
}

static int apply_image(struct registration *registration, char **value, struct error *error)
{
    shorten(value, 2 * registration->limits.name, "image", registration);
    return replace_text(&registration->run->container->image, value, error);
}

static const struct annotation {
    const char *key;
    size_t limit;
    int (*apply)(struct registration *registration, char **value, struct error *error);
} known_annotations[] = {
    { PROTOCOL_ANNOTATION_PREFIX "enable", KEYWORD_MAX, apply_enable },
    { PROTOCOL_ANNOTATION_PREFIX "events", EVENTS_TEXT_MAX, apply_events },
    { PROTOCOL_ANNOTATION_PREFIX "profile", KEYWORD_MAX, apply_profile },
    { PROTOCOL_ANNOTATION_PREFIX "frequency", KEYWORD_MAX, apply_frequency },
    { PROTOCOL_ANNOTATION_PREFIX "name", PROTOCOL_NAME_MAX, apply_name },
    { PROTOCOL_ANNOTATION_PREFIX "image", PROTOCOL_IMAGE_MAX, apply_image },
};

static int add_label(struct registration *registration, const char *annotation, json_object *value,
                     struct error *error)
{
    struct run *run = registration->run;
    size_t most = registration->limits.labels ?: LABELS_MAX;
    struct container *container = run->container;
    const char *key = annotation + strlen(LABEL_PREFIX);
    if (!*key || strlen(key) > LABEL_KEY_MAX)
        return FAIL(error, -EINVAL, "a label's key has 1 to %d bytes", LABEL_KEY_MAX);
    if (container->label_count == most)
        return FAIL(error, -E2BIG, "a container has at most %zu labels (max-labels)", most);

    AUTO_FREE char *valid_key = text_valid_copy(key, strlen(key), SIZE_MAX);
    AUTO_FREE char *metric_name = label_metric_name(valid_key);
    for (size_t i = 0; i < container->label_count; i++)
        if (text_equal(container->labels[i].metric_name, metric_name))
            return FAIL(error, -EEXIST, "the label '%s' is exported as %s too; rename one of them",
                        container->labels[i].key, metric_name);

    *ARRAY_APPEND(container->labels, container->label_count) = (struct label){
        .key = MOVE(valid_key),
        .metric_name = MOVE(metric_name),
        .value = limited_text(value, registration->limits.label_value ?: LABEL_VALUE_MAX, annotation,
                              "max-label-size", &run->warnings),
    };
    return 0;
}

static int apply(struct registration *registration, const char *key, json_object *value, struct error *error)
{
    if (!json_object_is_type(value, json_type_string))
        return FAIL(error, -EINVAL, "its value is not a string");
    if (strncasecmp(key, LABEL_PREFIX, strlen(LABEL_PREFIX)) == 0)
        return add_label(registration, key, value, error);

    struct near_matches nearest = { .word = key + strlen(PROTOCOL_ANNOTATION_PREFIX) };
    for (size_t i = 0; i < ARRAY_SIZE(known_annotations); i++) {
        const struct annotation *known = &known_annotations[i];
        if (strcasecmp(key, known->key) == 0) {
            AUTO_FREE char *text =
                limited_text(value, known->limit, known->key, NULL, &registration->run->warnings);
            return known->apply(registration, &text, error);
        }
        near_matches_consider(&nearest, known->key + strlen(PROTOCOL_ANNOTATION_PREFIX));
    }
    if (nearest.count > 0)
        return FAIL(error, -ENOENT, "it is not known; did you mean " PROTOCOL_ANNOTATION_PREFIX "%s?",
                    nearest.names[0]);
    return FAIL(error, -ENOENT, "it is not known; a label is written " LABEL_PREFIX "KEY");
}

void annotations_apply(json_object *annotations, struct registration *registration)
{
    if (!annotations)
        return;

    json_object_object_foreach(annotations, key, value) {
        struct error error;
        if (strncasecmp(key, PROTOCOL_ANNOTATION_PREFIX, strlen(PROTOCOL_ANNOTATION_PREFIX)) == 0 &&
            apply(registration, key, value, &error) < 0)
            warnings_add(&registration->run->warnings, "the annotation %.128s is ignored: %s", key,
                         error.text);
    }
}
