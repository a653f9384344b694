/* An ELF file in which an opener looks for the build id. */
#include "lib/samples/build_id.h"
#include "support/fuzz.h"

#include <sys/mman.h>

bool fuzz_input(const char *bytes, size_t size)
{
    AUTO_CLOSE int fd = memfd_create("file", MFD_CLOEXEC);
    CHECK(write(fd, bytes, size) == (ssize_t)size);
    uint64_t offset;
    size_t length;
    if (build_id_locate(fd, &offset, &length) < 0)
        return false;
    CHECK(length > 0 && length <= BUILD_ID_MAX && offset < size && length <= size - offset);
    return true;
}
