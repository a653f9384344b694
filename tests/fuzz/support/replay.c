/* A target without libFuzzer: takes each file that is named by its whole path, and prints the verdict. */
#include "fuzz.h"
#include "lib/base/file.h"

#include <err.h>

#define INPUT_MAX (16 * MIB)

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        AUTO_BUFFER struct buffer input = { 0 };
        errno = -file_read_at(AT_FDCWD, argv[i], INPUT_MAX, &input);
        if (errno != 0)
            err(1, "%s", argv[i]);

        /* Of the exact size, so that a sanitizer sees a read past the end. */
        AUTO_FREE char *bytes = must_copy(buffer_text(&input), MAX(input.length, 1));
        puts(fuzz_input(bytes, input.length) ? "good" : "bad");
    }
    return 0;
}
