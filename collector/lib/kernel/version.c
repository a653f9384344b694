#include "lib/kernel/version.h"

#include <stdlib.h>
#include <string.h>

uint64_t kernel_version(const struct utsname *system)
{
    /* Debian's release has the patch level 0. Its package's version has the true one, perhaps after an epoch.
     */
    const char *package = strstr(system->version, " Debian ");
    const char *text = package ? package + strlen(" Debian ") : system->release;
    size_t digits = strspn(text, "0123456789");
    text += text[digits] == ':' ? digits + 1 : 0;

    char *rest;
    uint64_t major = strtoul(text, &rest, 10), minor = *rest == '.' ? strtoul(rest + 1, &rest, 10) : 0;
    return LINUX(major, minor, *rest == '.' ? strtoul(rest + 1, NULL, 10) : 0);
}

/* The read takes a lock that the interrupted code may hold, until "mm: Fix copy_from_user_nofault()". */
bool kernel_hangs_on_user_reads(uint64_t version)
{
    return (version >= LINUX(5, 19, 0) && version < LINUX(6, 1, 36)) ||
           (version >= LINUX(6, 2, 0) && version < LINUX(6, 3, 10));
}
