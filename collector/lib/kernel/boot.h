#pragma once

/* A text to free that no other boot has, or "" if /proc does not tell. */
char *boot_id_read(void);
