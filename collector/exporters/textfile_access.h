/* Who may read the textfile. */
#pragma once

#include "lib/base/atomic_file.h"
#include "lib/model/snapshot.h"

/* For a file that was just begun. If its group may read it and none is set, node_exporter's accounts may. */
void textfile_grant_access(struct atomic_file *file, const struct textfile_form *form);
