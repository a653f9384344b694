/* One file's call-frame information, with each address's rule cached. */
#pragma once

#include "worker/unwinding/go_frames.h"

#include <libelf.h>
#include <stdbool.h>
#include <stddef.h>

/* A file with more has none: its frames go by frame pointer. */
#define FRAME_RULES_BYTES_MAX (64 * MIB)

struct frame_rules;

/* Reads all that it needs now, so the file may be closed; `elf` must outlive it. NULL if there is none. */
struct frame_rules *frame_rules_new(Elf *elf);

/* Takes over `go`, for the addresses that have no other rule. `rules` may be NULL, and must be unused. */
struct frame_rules *frame_rules_with_go(struct frame_rules *rules, struct go_frames *go);

/* Copies a .debug_frame section, for the addresses that still have none. `rules` may be NULL. */
struct frame_rules *frame_rules_with_debug_frame(struct frame_rules *rules, const void *bytes, size_t size);

void frame_rules_free(struct frame_rules *rules);

/* About how much memory it holds once its cache is full. */
size_t frame_rules_bytes(const struct frame_rules *rules);

/* As in worker/unwinding/go_frames.h. `rules` may be NULL. */
int32_t frame_rules_go_size(const struct frame_rules *rules, uint64_t address);

bool frame_rules_cover(struct frame_rules *rules, uint64_t address);

/* `address` is the frame's, as the file's own tables give it. `caller` must start with nothing known. */
enum step frame_rules_step(struct frame_rules *rules, uint64_t address, const struct stack_copy *stack,
                           const struct frame *frame, struct frame *caller);
