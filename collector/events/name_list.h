/* Names, such as those in a folder of sysfs or tracefs. A zeroed struct is empty. */
#pragma once

#include "lib/text/near_matches.h"

#define FOLDER_NAMES_MAX 4096

struct name_list {
    char **names;
    size_t count;
};

void name_list_release(struct name_list *list);
#define AUTO_NAME_LIST __attribute__((cleanup(name_list_release)))

/* Takes the name. */
void name_list_add(struct name_list *list, char *name);

/* Adds the folder's entries of one `d_type`, or all with DT_UNKNOWN, and sorts the list. */
void name_list_read(struct name_list *list, const char *folder, unsigned char type);

void name_list_consider(const struct name_list *list, struct near_matches *nearest);
