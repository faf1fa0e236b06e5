/* cmocka, after the headers that it needs first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>

#include "lib/base.h"

#include <cmocka.h>

#define TEST(name) static void name(void **state __attribute__((unused)))

#define assert_near(value, expected, tolerance)                                                    \
    do {                                                                                           \
        double got_ = (value);                                                                     \
        if (!(fabs(got_ - (expected)) <= (tolerance)))                                             \
            fail_msg("%s is %g, not %g", #value, got_, (double)(expected));                        \
    } while (0)
