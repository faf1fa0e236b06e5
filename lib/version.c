#include "config.h"

#include "lib/version.h"

const char thpmon_version[] = PACKAGE_VERSION;
const char thpmon_commit[] =
#include "lib/commit.inc"
    ;
