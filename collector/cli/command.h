/* The subcommands. Each has a file of its own, a line here and a row of the table in command.c. */
#pragma once

#include "lib/terminal/options.h"

extern const struct command command_ls;
extern const struct command command_stat;
extern const struct command command_why;
extern const struct command command_runs;
extern const struct command command_diff;
extern const struct command command_samples;
extern const struct command command_profile;
extern const struct command command_events;
extern const struct command command_top;
extern const struct command command_doctor;
extern const struct command command_serve;
extern const struct command command_setup;
extern const struct command command_add;
extern const struct command command_remove;

/* Runs what the program's arguments ask for, and gives the exit status. */
int command_dispatch(int argc, char **argv);
