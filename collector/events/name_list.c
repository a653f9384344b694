#include "events/name_list.h"

#include "lib/base/cleanup.h"
#include "lib/base/memory.h"

#include <string.h>

void name_list_release(struct name_list *list)
{
    while (list->count > 0)
        free(list->names[--list->count]);
    free(MOVE(list->names));
}

void name_list_add(struct name_list *list, char *name)
{
    *ARRAY_APPEND(list->names, list->count) = name;
}

static int compare_names(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

void name_list_read(struct name_list *list, const char *folder, unsigned char type)
{
    AUTO_CLOSEDIR DIR *directory = opendir(folder);
    for (struct dirent *entry; directory && list->count < FOLDER_NAMES_MAX && (entry = readdir(directory));)
        if (entry->d_name[0] != '.' && (type == DT_UNKNOWN || entry->d_type == type))
            name_list_add(list, must_strdup(entry->d_name));
    if (list->count > 0)
        qsort(list->names, list->count, sizeof list->names[0], compare_names);
}

void name_list_consider(const struct name_list *list, struct near_matches *nearest)
{
    for (size_t i = 0; i < list->count; i++)
        near_matches_consider(nearest, list->names[i]);
}
