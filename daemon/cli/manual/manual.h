/* Documents that are made from the tables of commands, options and metrics. */
#pragma once

#include "daemon/cli/help.h"

void man_program(struct text *text);
void man_configuration(struct text *text);
void bash_completion(struct text *text);
void markdown_metrics(struct text *text);
void markdown_options(struct text *text);

#define UNITS_RULE                                                                                 \
    "Sizes take K, M and G, which are binary. Times take ms, s, m, h and d. A share is 0.1 or "    \
    "10%."
#define CONFIG_RULE                                                                                \
    "The configuration file is INI: lines of key = value under a [section], with comments after "  \
    "# or ;. "                                                                                     \
    "Flags win over it. An unknown key or a bad value is an error that names the line. "           \
    "SIGHUP reads the file and the secrets again, applies the keys that allow it, and logs "       \
    "those that need a restart. "                                                                  \
    "If the file is bad, the old settings stay. "                                                  \
    "Under systemd, a token, certificate or key whose name has no slash is a loaded credential, "  \
    "and a reload then restarts the service."
