/* The small formats that kernel files and settings are made of.
 * Each parser returns 0, -EBADMSG, or -ERANGE for a number beyond 64 bits. */
#pragma once

#include "lib/base.h"

/* Cuts the next non-blank line out of *rest, without the blanks around it. NULL at the end. */
char *next_line(char **rest);

/* Reads a decimal number after optional blanks, and moves *at past its digits. */
int scan_count(const char **at, uint64_t *count);

/* The whole text is one decimal number, with optional white space around it. */
int parse_count(const char *text, uint64_t *count);

/* Splits "thp_fault_alloc 129" in place. */
int parse_pair(char *line, const char **key, uint64_t *count);

/* Finds "key 129" or "key: 129 kB" at the start of a line. kB become bytes. -ENOENT if absent. */
int find_count(const char *text, const char *key, uint64_t *count);

/* The same as a number to compute with: NAN if absent or garbled. */
double find_real(const char *text, const char *key);

/* Finds the active word of "always [madvise] never". */
#define MODE_SIZE 24
int parse_mode(const char *text, char mode[MODE_SIZE]);

/* "hugepages-2048kB" gives 2097152. */
int parse_size_directory(const char *name, uint64_t *bytes);

/* "256M", "1.5 GiB", "64kb", "4096". Multiples are binary. */
int parse_size(const char *text, uint64_t *bytes);

/* "250ms", "15m", "1h30m", "0". Any other number needs its unit. */
int parse_duration(const char *text, double *seconds);

/* "2026-12-28", "2026-12-28 22:30" or RFC 3339, in seconds since 1970. Without a zone, UTC. */
int parse_time(const char *text, double *seconds);

/* "0-3,8". An empty text, or the kernel's "(null)", is the empty set. */
#define MAX_CPUS 8192
struct cpus {
    bool has[MAX_CPUS];
};
int parse_cpus(const char *text, struct cpus *cpus);

/* Whether a list such as "0-1,3" has that number. A list that is garbled has none. */
bool node_list_has(const char *list, uint64_t number);
