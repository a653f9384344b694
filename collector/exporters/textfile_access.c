#include "exporters/textfile_access.h"

#include "lib/base/cleanup.h"
#include "lib/base/log.h"
#include "lib/base/text.h"

#include <endian.h>
#include <linux/posix_acl.h>
#include <linux/posix_acl_xattr.h>
#include <pwd.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#define ACCOUNTS_MAX 2

struct access_list {
    struct posix_acl_xattr_header header;
    struct posix_acl_xattr_entry entries[4 + ACCOUNTS_MAX];
};

static struct posix_acl_xattr_entry entry_for(unsigned tag, unsigned rights, uid_t id)
{
    return (struct posix_acl_xattr_entry){ htole16((uint16_t)tag), htole16((uint16_t)rights), htole32(id) };
}

/* At each write, as node_exporter may be installed later. The name service could wait for the network. */
static size_t find_accounts(struct posix_acl_xattr_entry *entries)
{
    AUTO_FCLOSE FILE *file = fopen("/etc/passwd", "re");
    struct passwd account, *found;
    char texts[4096];
    size_t count = 0;
    while (file && count < ACCOUNTS_MAX && fgetpwent_r(file, &account, texts, sizeof texts, &found) == 0)
        if (text_equal(account.pw_name, "prometheus") || text_equal(account.pw_name, "node_exporter"))
            entries[count++] = entry_for(ACL_USER, ACL_READ, account.pw_uid);
    return count;
}

/* An owner needs no right to set an ACL, whereas only a member can give a file to a group. */
static int let_exporter_read(int fd, mode_t mode)
{
    const uid_t nobody = (uid_t)ACL_UNDEFINED_ID;
    struct access_list list = { { htole32(POSIX_ACL_XATTR_VERSION) },
                                { entry_for(ACL_USER_OBJ, mode >> 6, nobody) } };
    size_t count = 1 + find_accounts(list.entries + 1);
    if (count == 1)
        return 0;
    list.entries[count++] = entry_for(ACL_GROUP_OBJ, ACL_READ, nobody);
    list.entries[count++] = entry_for(ACL_MASK, ACL_READ, nobody);
    list.entries[count++] = entry_for(ACL_OTHER, 0, nobody);
    size_t size = sizeof list.header + count * sizeof *list.entries;
    return fsetxattr(fd, "system.posix_acl_access", &list, size, 0) < 0 ? -errno : 0;
}

void textfile_grant_access(struct atomic_file *file, const struct textfile_form *form)
{
    static bool has_warned;
    if (form->group != (gid_t)-1) {
        atomic_file_set_group(file, form->group);
    } else if (file->failure == 0 && (form->mode & (S_IRGRP | S_IROTH)) == S_IRGRP) {
        int r = let_exporter_read(file->fd, form->mode);
        if (r < 0 && !has_warned)
            log_warning("node_exporter cannot read %s, which takes no ACL: %s; set textfile-group",
                        file->path, strerror(-r));
        has_warned = r < 0;
    }
}
