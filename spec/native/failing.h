/* Makes the core's allocations fail: once for each chain of calls that leads to one. */
#pragma once

extern bool failing_armed;
extern int failing_count; /* failures so far */
