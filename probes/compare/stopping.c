#include "probes/compare/stopping.h"

/* Just enough for nine pairs that all agree. */
#define RISK_OF_LOOK 0.004

static const size_t looks[] = { FIRST_LOOK, 13, 20, 32, 60, 120, 300 };

double stopping_risk(size_t pairs)
{
    for (size_t i = 0; i < LENGTH(looks); i++)
        if (looks[i] == pairs)
            return RISK_OF_LOOK;
    return 0;
}

double stopping_last_risk(void)
{
    size_t count = LENGTH(looks);

    return 0.05 - RISK_OF_LOOK * (double)count;
}
