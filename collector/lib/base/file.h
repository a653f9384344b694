/* Whole files and descriptors. Each int is 0 or a negative errno value. */
#pragma once

#include "lib/base/buffer.h"
#include "lib/base/error.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <sys/types.h>

/* Adds what `fd` gives until its end. -EFBIG if that is more than `limit` bytes. */
int file_read_all(int fd, size_t limit, struct buffer *contents);

/* Adds a regular file's contents. A FIFO or a device in its place gives -EINVAL, and does not block. */
int file_read_at(int directory_fd, const char *path, size_t limit, struct buffer *contents);

/* Words a failure of file_read_at, and gives `code`. */
int file_explain(int code, const char *name, size_t limit, struct error *error);

/* Like fopen for reading, and opendir, within a folder. NULL with errno on failure. */
FILE *file_open_stream(int directory_fd, const char *path);
DIR *file_open_listing(int directory_fd, const char *path);

int file_write_all(int fd, const void *bytes, size_t size);

/* Waits for poll's `events`. -ETIMEDOUT at the deadline, which is on the monotonic clock. */
int file_wait(int fd, short events, uint64_t deadline);

/* Has inotify tell of entries that come to a folder or leave it. Gives the watch descriptor. */
int file_watch(int inotify, const char *path);

/* The same. If it gives -ENOENT, it has watched the nearest folder above: call it again after an event. */
int file_watch_or_await(int inotify, const char *path);

/* Words a failure of those two. */
const char *file_watch_failure(int code);

/* Asks nothing of the file system, which may never answer. */
bool file_is_folder(int fd);

/* Like mkdir -p. */
int file_make_directories(const char *path, mode_t mode);

/* Makes the folder in which `path` is to stand. */
int file_make_parent(const char *path, mode_t mode);

/* `path` from the root, with the working folder before it if it is relative. Links are not followed. */
char *file_absolute_path(const char *path);

/* The path of another of the project's programs, which are all in one folder. NULL if /proc is not mounted.
 */
char *file_sibling_program(const char *name);
