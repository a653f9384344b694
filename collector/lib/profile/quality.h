/* How far a profile can be trusted, and what would improve it. */
#pragma once

#include "lib/profile/report.h"

struct profile_quality {
    double cut;        /* the share of the weight whose stack is cut, from 0 to 1 */
    double unnamed;    /* the share of the frames that have no name, each by its stack's weight */
    char summary[160]; /* 812 samples, 0 lost, 1.2% cut stacks, 0.0% unnamed frames */
    struct warnings hints;
};

struct profile_quality profile_quality_of(const struct profile_report *report);
void profile_quality_release(struct profile_quality *quality);
#define AUTO_QUALITY __attribute__((cleanup(profile_quality_release)))
