#include "probes/host/kernel_log.h"

#include "lib/base.h"

char *kernel_message(char *line, double *time)
{
    char *end;

    if (line[0] != '<' || line[1] < '0' || line[1] > '7' || line[2] != '>')
        return NULL;
    line += strlen("<6>");
    *time = NAN;
    if (*line == '[' && (*time = strtod(line + 1, &end), *end == ']'))
        line = end + 1;
    if (*line == '[' && (end = strchr(line, ']'))) /* the caller, with CONFIG_PRINTK_CALLER */
        line = end + 1;
    return line + (*line == ' ');
}
