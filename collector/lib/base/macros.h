#pragma once

#include <sys/param.h> /* MIN, MAX */
#include <sys/queue.h>

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))

#define PRINTF_LIKE(format_index, first_argument)                                                            \
    __attribute__((format(printf, format_index, first_argument)))
#define UNUSED __attribute__((unused))

#define KIB ((size_t)1024)
#define MIB (1024 * KIB)

/* Like TAILQ_FOREACH, but declares `item`, which the body may remove and free. */
#define FOREACH_SAFE(item, head, link)                                                                       \
    for (typeof(*TAILQ_FIRST(head)) *(item) = TAILQ_FIRST(head), *item##_next;                               \
         (item) && (item##_next = TAILQ_NEXT(item, link), 1); (item) = item##_next)
