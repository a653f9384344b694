/* The median of several runs' values. */
#pragma once

#include <stdlib.h>

static inline int median_compare(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* Leaves the values in rising order. There must be at least one. */
static inline double median_by_sorting(double *values, size_t count)
{
    qsort(values, count, sizeof *values, median_compare);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}
