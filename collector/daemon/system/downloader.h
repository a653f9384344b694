/*
 * One symbolizer's downloader: a process that asks the operator's debuginfod servers for debug files. No
 * other process of the collector uses the network. It gets build ids in hexadecimal, and answers each with a
 * descriptor, or with a negative errno value in an int.
 */
#pragma once

/* Call it in a new process. It serves until the channel is closed. */
_Noreturn void downloader_serve(int channel, const char *urls);
