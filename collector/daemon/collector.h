/* The wiring: makes the collector's parts, gives each what it needs, and frees them. No part includes this.
 */
#pragma once

#include "daemon/system/engine_choice.h"
#include "daemon/system/launcher.h"
#include "sampling/language_program.h"

#include <systemd/sd-event.h>

struct collector;

/* Takes the engine's BPF program, and borrows the other. */
int collector_start(struct settings *settings, sd_event *loop, struct launcher *launcher,
                    struct engine_choice *engine, const struct language_program *languages,
                    struct collector **ret, struct error *error);

/* After the settings have changed. */
void collector_reload(struct collector *c);

/* Ends the loop once those who sample have had their last samples. */
void collector_wind_down(struct collector *c);

/* A last read and a last write, and then it is freed. It fails if something is lost, or if it gave up. */
int collector_stop(struct collector *c, struct error *error);
