/* A matmul's plan as launches. */
#pragma once

#include "ops/matmul/plan.h"

lt_status matmul_launch(const matmul_plan *plan, workspace *space);
