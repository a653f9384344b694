#include "lib/kernel/boot.h"

#include "lib/base/file.h"
#include "lib/base/text.h"

char *boot_id_read(void)
{
    AUTO_BUFFER struct buffer id = { 0 };
    if (file_read_at(AT_FDCWD, "/proc/sys/kernel/random/boot_id", KIB, &id) < 0)
        buffer_release(&id);
    return text_valid_copy(buffer_text(&id), strcspn(buffer_text(&id), "\n"), KIB);
}
