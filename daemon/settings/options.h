/* The options table: flags, --help, INI keys and the manual all come from its rows.
 *
 * A row is OPTION(field, TYPE, "name", COMMANDS, "ARGUMENT", "default", "help", extras...).
 * The flag --bench.interval is the key interval under [bench]; only serve's options are keys. */
#pragma once

#include "daemon/settings/commands.h"
#include "lib/list.h"
#include "lib/text.h"

enum option_type {
    FLAG,
    TEXT,
    LIST,
    SIZE,
    DURATION,
    COUNT,
    REAL
};
#define FLAG_FIELD bool         /* --name and --no-name */
#define TEXT_FIELD const char * /* "" if there is none */
#define LIST_FIELD struct list  /* an item each time it is given */
#define SIZE_FIELD uint64_t     /* bytes */
#define DURATION_FIELD double   /* seconds */
#define COUNT_FIELD unsigned
#define REAL_FIELD double /* "5%" is 0.05 */

/* A number without a default is 0. */
struct settings {
#define OPTION(field, type, ...) type##_FIELD field;
#include "daemon/settings/options.def"
#undef OPTION
    char **operands; /* what is not an option; ends with NULL */
    size_t operand_count;
    char **arguments; /* the command's name and all that follows, to parse again */
    struct list owned;
};

/* Returns false, saying in `error` what is allowed, for a bad value. */
typedef bool option_check(const char *value, char error[REASON_SIZE]);

struct option_row {
    size_t offset, size;
    enum option_type type;
    const char *name;
    unsigned commands;
    const char *argument, *fallback, *help;

    /* The extras. */
    double least, most; /* of a number; no upper limit if `most` is 0 */
    bool or_zero;       /* 0 is allowed, although below `least` */
    option_check *check;
    bool reloads;   /* SIGHUP applies it */
    bool flag_only; /* not a key of the configuration file */
    bool unlisted;  /* --help has one entry for all such rows, --collector.NAME */
    bool not_empty; /* empty, as from an unset variable, it would act on something else */
    bool two_words; /* a LIST that takes two arguments, and gets both as items */
};

extern const struct option_row option_rows[];
extern const size_t option_count;
#define FOR_ROWS(row)                                                                              \
    for (const struct option_row *(row) = option_rows; (row) < option_rows + option_count; (row)++)

#define COLLECTOR_PREFIX "collector."

/* Where the packaged unit and the DaemonSet keep history. */
#define STORAGE_DIRECTORY "/var/lib/thpmon"

/* --storage.path, or else the first of $STATE_DIRECTORY, or else `fallback`. Free it. */
char *settings_storage_path(const struct settings *settings, const char *fallback);

/* Finds an option of the command with this bit, in any letter case. NULL if there is none. */
const struct option_row *option_find(unsigned bit, const char *name);

/* The option's key in the configuration file: "interval" of "bench.interval". */
const char *option_key(const struct option_row *row);

/* Parses a value into its field. `first` starts a list afresh. On failure `error` says what is
 * allowed. */
bool option_set(struct settings *settings, const struct option_row *row, const char *value,
                bool first, char error[REASON_SIZE]);

/* Whether two settings differ in this option, and copying it without its strings. */
bool option_differs(const struct option_row *row, const struct settings *a,
                    const struct settings *b);
void option_copy(const struct option_row *row, struct settings *to, const struct settings *from);

void settings_default(struct settings *settings);

/* Appends a "name = value" line for each setting of `serve` that is not at its default. */
void settings_describe(struct text *text, const struct settings *settings);

/* Adds the flags that give these settings to the command with this bit.
 * Their strings are kept in `store`, which starts empty. */
void settings_flags(const struct settings *settings, unsigned bit, struct text *store,
                    struct list *flags);

/* Applies the INI file. On failure `error` names the file and line. */
bool config_read(struct settings *settings, const char *path, double patience,
                 char error[REASON_SIZE]);

/* Applies the defaults, then the configuration file, then the flags. Returns -EINVAL with the cause
 * in `error`, or 1 if --help was asked for. Free the settings either way. */
int settings_load(struct settings *settings, const struct command *command, char **arguments,
                  char error[REASON_SIZE]);
void settings_free(struct settings *settings);

/* Turns sources on or off, and sets their options, which borrow from the settings. */
struct sources;
void settings_apply_to_sources(const struct settings *settings, struct sources *sources);
