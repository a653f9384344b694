/* Numbers as people read them, the same in every locale. */
#pragma once

#include <stdint.h>

struct figure {
    char text[48];
};

/* 1,234,567 */
struct figure figure_count(uint64_t count);

/* 1,234.57; what is above 0 never shows as 0, but as <0.01. */
struct figure figure_decimal(double number, int decimals);

/* 12.346 K */
struct figure figure_scaled(double number);

/* 123,457 below a million, then 1.235 M */
struct figure figure_amount(double number);

/* 8.2ms, 1.25s, 3m07s, 2h05m, 4d03h */
struct figure figure_span(double seconds);

/* 2026-03-01 14:05:09 CET */
struct figure figure_time(double seconds_since_epoch);

/* The same for a table, as "12-29 22:58". */
struct figure figure_short_time(double seconds_since_epoch);

/* 512B, 1.5KiB, 23.0MiB */
struct figure figure_bytes(double bytes);
