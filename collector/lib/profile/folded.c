#include "lib/profile/folded.h"

#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/profile/functions.h"

struct line {
    char *stack;
    uint64_t weight;
};

static void add_name(struct buffer *stack, const char *name)
{
    if (stack->length > 0)
        buffer_add_char(stack, ';');
    size_t start = stack->length;
    buffer_add_text(stack, name);
    for (size_t i = start; i < stack->length; i++)
        if (stack->data[i] == ';')
            stack->data[i] = ':';
}

/* Readers skip comments and leading spaces, and take a number before the weight for a second weight. */
static void guard_ends(struct buffer *stack)
{
    if (stack->data[0] == '#' || stack->data[0] == ' ')
        stack->data[0] = '_';
    char *space = strrchr(stack->data, ' ');
    if (space && space[1 + strspn(space + 1, "0123456789.")] == '\0')
        *space = '_';
}

static char *fold(const struct profile_report *report, const struct profile_stack *stack,
                  const struct functions *functions)
{
    AUTO_FREE char *comm = text_printable_copy(stack->comm);
    struct buffer text = { 0 };

    if (report->keeps_containers) {
        AUTO_FREE char *container = text_printable_copy(profile_report_container_of(report, stack));
        add_name(&text, container);
    }
    add_name(&text, *comm ? comm : "[unknown]");
    if (stack->cut)
        add_name(&text, CUT_STACK_NAME);
    for (size_t i = stack->depth; i-- > 0;)
        add_name(&text, functions->items[functions->of_frame[stack->frames[i]]].name);
    guard_ends(&text);
    return buffer_take(&text);
}

static int compare_lines(const void *a, const void *b)
{
    return strcmp(((const struct line *)a)->stack, ((const struct line *)b)->stack);
}

void folded_write(const struct profile_report *report, struct buffer *out)
{
    AUTO(functions) *functions = functions_new(report->profile, report->shows_lines);
    size_t count = profile_entry_count(report->profile);
    AUTO_FREE struct line *lines = NEW_ARRAY(struct line, count + 1);

    for (size_t i = 0; i < count; i++) {
        const struct profile_entry *entry = profile_entry_at(report->profile, i);
        lines[i] = (struct line){ fold(report, &entry->stack, functions), entry->weight };
    }
    qsort(lines, count, sizeof *lines, compare_lines);

    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && text_equal(lines[i].stack, lines[i + 1].stack)) {
            lines[i + 1].weight += lines[i].weight;
        } else {
            buffer_add_format(out, "%s ", lines[i].stack);
            buffer_add_unsigned(out, lines[i].weight);
            buffer_add_char(out, '\n');
        }
        free(lines[i].stack);
    }
}
