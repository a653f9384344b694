#pragma once

#include <stdlib.h> /* EXIT_SUCCESS, EXIT_FAILURE */

#define EXIT_USAGE 2
