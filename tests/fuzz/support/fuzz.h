/* What a fuzz target defines, and what it checks with. docs/internals/testing.md says how to add one. */
#pragma once

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"
#include "lib/base/text.h"
#include "lib/text/json_input.h"
#include "lib/text/warnings.h"

/* The target. Gives whether the parser took the input. No NUL follows the bytes. */
bool fuzz_input(const char *bytes, size_t size);

_Noreturn void check_failed(const char *file, int line, const char *condition);
#define CHECK(condition) ((condition) ? (void)0 : check_failed(__FILE__, __LINE__, #condition))

/* Judged by libc, not by the code under test. */
bool is_utf8(const char *bytes, size_t size);

/* NULL, or valid UTF-8 of at most `limit` bytes. */
bool is_text(const char *text, size_t limit);

/* Valid UTF-8 with no control character but the newline. */
bool is_printable(const struct buffer *text);

bool is_within(const void *part, size_t part_size, const void *whole, size_t whole_size);

/* Whether `result` is a success. A failure must have words. */
bool succeeded(int result, const struct error *error);

void check_warnings(const struct warnings *warnings);

/* What the product wrote must be one object, in strict JSON and UTF-8. Gives it, to put. */
json_object *checked_json(const struct buffer *text);

/* The first call moves into a new folder, which is removed at exit. Gives its path. */
const char *scratch_folder(void);
void scratch_put(const char *path, const void *bytes, size_t size);
