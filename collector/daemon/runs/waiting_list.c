#include "daemon/runs/waiting_list.h"

#include "lib/kernel/cgroup.h"
#include "lib/kernel/cgroup_mount.h"

bool waiting_list_is_running(const struct container *container)
{
    struct error error;
    uint64_t id;
    AUTO_CLOSE int fd =
        container->cgroup_id && container->pid ? cgroup_open_path(container->cgroup_path, &error) : -1;
    return fd >= 0 && cgroup_id(fd, &id) == 0 && id == container->cgroup_id &&
           cgroup_has_process(fd, container->pid) > 0;
}

void waiting_list_retry(struct waiting_list *list)
{
    struct error error;
    if (list->is_anyone_waiting && launcher_adopt(list->launcher, &error) == 0)
        list->is_anyone_waiting = false;
}

static void on_ended(UNUSED struct watch *watch, void *list)
{
    waiting_list_retry(list);
}

void waiting_list_init(struct waiting_list *list, struct launcher *launcher,
                       const struct descriptor_budget *budget, struct watches *watches)
{
    *list = (struct waiting_list){ launcher, budget, .listener = { .ended = on_ended, .userdata = list } };
    watches_listen(watches, &list->listener);
}

void waiting_list_note_refusal(struct waiting_list *list)
{
    size_t left = budget_left(list->budget);
    list->descriptors_left = list->is_anyone_waiting ? MIN(list->descriptors_left, left) : left;
    list->is_anyone_waiting = true;
}

void waiting_list_check(struct waiting_list *list)
{
    if (budget_left(list->budget) > list->descriptors_left)
        waiting_list_retry(list);
}
