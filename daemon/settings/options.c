/* The table, and how each type of value is read. */
#include "daemon/settings/options.h"

#include "daemon/settings/checks.h"
#include "lib/log.h"
#include "probes/bench/team.h"
#include "probes/sources/sources.h"

const struct option_row option_rows[] = {
#define OPTION(field, type, ...)                                                                   \
    { offsetof(struct settings, field), sizeof(type##_FIELD), type, __VA_ARGS__ },
#include "daemon/settings/options.def"
};
const size_t option_count = LENGTH(option_rows);

#define FIELD(type, settings, row) (*(type *)((char *)(settings) + (row)->offset))

void settings_free(struct settings *settings)
{
    FOR_ROWS (row)
        if (row->type == LIST)
            list_free(&FIELD(struct list, settings, row));
    list_free_items(&settings->owned);
    free(settings->operands);
}

const struct option_row *option_find(unsigned bit, const char *name)
{
    FOR_ROWS (row)
        if (row->commands & bit && strcasecmp(row->name, name) == 0)
            return row;
    return NULL;
}

const char *option_key(const struct option_row *row)
{
    const char *dot = strchr(row->name, '.');

    return dot ? dot + 1 : row->name;
}

static bool set_flag(struct settings *settings, const struct option_row *row, const char *value,
                     char *error)
{
    static const char *const words[] = { "false", "true", "no", "yes", "off", "on", "0", "1" };

    for (size_t i = 0; i < LENGTH(words); i++) {
        if (strcasecmp(words[i], value) == 0) {
            FIELD(bool, settings, row) = i % 2;
            return true;
        }
    }
    return set_error(error, "expected true or false");
}

/* NAN if the text is no number of that type. */
static double read_number(enum option_type type, const char *text)
{
    uint64_t count;
    double real;
    char *end;

    if (type == SIZE)
        return parse_size(text, &count) == 0 ? (double)count : NAN;
    if (type == COUNT)
        return parse_count(text, &count) == 0 && count <= UINT_MAX ? (double)count : NAN;
    if (type == DURATION)
        return parse_duration(text, &real) == 0 ? real : NAN;
    real = strtod(text, &end);
    if (end == text || !isfinite(real) || strpbrk(text, "xX"))
        return NAN;
    return !*end ? real : streq(end + (*end == ' '), "%") ? real / 100 : NAN;
}

static struct word show_option_number(enum option_type type, double value)
{
    return type == SIZE       ? show_bytes(value)
           : type == DURATION ? show_seconds(value)
                              : show_real(value);
}

static bool set_number(struct settings *settings, const struct option_row *row, const char *value,
                       char *error)
{
    static const char *const expected[] = {
        [SIZE] = "a size such as 64K, 256M or 1G",
        [DURATION] = "a time with its unit, such as 250ms, 30s, 15m or 1h",
        [COUNT] = "a whole number",
        [REAL] = "a number such as 0.25 or 25%",
    };
    double number = read_number(row->type, value);

    if (isnan(number))
        return set_error(error, "expected %s", expected[row->type]);
    if (number < row->least && !(row->or_zero && number == 0))
        return set_error(error, "must be %sat least %s", row->or_zero ? "0 or " : "",
                         show_option_number(row->type, row->least).text);
    if (row->type == REAL && row->most == 1 && number > 1)
        return set_error(error, "must be at most 1 or 100%%; a percentage needs its %% sign");
    if (row->most > 0 && number > row->most)
        return set_error(error, "must be at most %s",
                         show_option_number(row->type, row->most).text);
    if (row->type == SIZE)
        FIELD(uint64_t, settings, row) = (uint64_t)number;
    else if (row->type == COUNT)
        FIELD(unsigned, settings, row) = (unsigned)number;
    else
        FIELD(double, settings, row) = number;
    return true;
}

bool option_set(struct settings *settings, const struct option_row *row, const char *value,
                bool first, char error[REASON_SIZE])
{
    if (row->check && !row->check(value, error))
        return false;
    if (row->type == FLAG)
        return set_flag(settings, row, value, error);
    if (row->type != TEXT && row->type != LIST)
        return set_number(settings, row, value, error);
    value = check_alloc(strdup(value));
    list_add(&settings->owned, value);
    if (row->type == TEXT) {
        FIELD(const char *, settings, row) = value;
        return true;
    }
    if (first)
        list_free(&FIELD(struct list, settings, row));
    list_add(&FIELD(struct list, settings, row), value);
    return true;
}

bool option_differs(const struct option_row *row, const struct settings *a,
                    const struct settings *b)
{
    const struct list *one, *other;

    if (row->type == TEXT)
        return !streq(FIELD(const char *, a, row), FIELD(const char *, b, row));
    if (row->type != LIST)
        return memcmp(&FIELD(char, a, row), &FIELD(char, b, row), row->size) != 0;
    one = &FIELD(struct list, a, row);
    other = &FIELD(struct list, b, row);
    for (size_t i = 0; i < MIN(one->count, other->count); i++)
        if (!streq(one->item[i], other->item[i]))
            return true;
    return one->count != other->count;
}

void option_copy(const struct option_row *row, struct settings *to, const struct settings *from)
{
    memcpy(&FIELD(char, to, row), &FIELD(char, from, row), row->size);
}

/* Hands over the option's value as text, or each item of a list. Sizes and times are rounded. */
static void put_values(struct text *text, const struct option_row *row,
                       const struct settings *settings,
                       void (*put)(struct text *text, const char *name, const char *value))
{
    if (row->type == FLAG)
        put(text, row->name, FIELD(bool, settings, row) ? "true" : "false");
    else if (row->type == TEXT)
        put(text, row->name, FIELD(const char *, settings, row));
    else if (row->type == LIST)
        for (size_t i = 0; i < FIELD(struct list, settings, row).count; i++)
            put(text, row->name, FIELD(struct list, settings, row).item[i]);
    else
        put(text, row->name,
            show_option_number(row->type, row->type == SIZE ? (double)FIELD(uint64_t, settings, row)
                                          : row->type == COUNT ? FIELD(unsigned, settings, row)
                                                               : FIELD(double, settings, row))
                .text);
}

static void put_flag(struct text *text, const char *name, const char *value)
{
    text_printf(text, "--%s=%s", name, value);
    text_add(text, "", 1);
}

void settings_flags(const struct settings *settings, unsigned bit, struct text *store,
                    struct list *flags)
{
    CLEANUP(settings_free) struct settings defaults = { 0 };
    struct word time;

    settings_default(&defaults);
    FOR_ROWS (row) {
        if (!(row->commands & bit) || row->commands == EVERY_COMMAND)
            continue;
        if (row->type == SIZE) {
            put_flag(store, row->name, show_count(FIELD(uint64_t, settings, row)).text);
        } else if (row->type == DURATION) {
            FORMAT(time.text, "%.3fs", fmax(FIELD(double, settings, row), row->least));
            put_flag(store, row->name, time.text);
        } else if (row->type == TEXT || option_differs(row, settings, &defaults)) {
            put_values(store, row, settings, put_flag);
        }
    }
    for (size_t at = 0; at < store->length; at += strlen(store->data + at) + 1)
        list_add(flags, store->data + at);
}

static void put_line(struct text *text, const char *name, const char *value)
{
    text_printf(text, "%s = ", name);
    text_clean(text, value);
    text_put(text, "\n");
}

void settings_describe(struct text *text, const struct settings *settings)
{
    CLEANUP(settings_free) struct settings defaults = { 0 };

    settings_default(&defaults);
    FOR_ROWS (row)
        if (row->commands & SERVE && !row->flag_only && option_differs(row, settings, &defaults))
            put_values(text, row, settings, put_line);
}

char *settings_storage_path(const struct settings *settings, const char *fallback)
{
    const char *state = getenv("STATE_DIRECTORY") ?: "";

    if (*settings->storage_path)
        return check_alloc(strdup(settings->storage_path));
    return check_alloc(*state ? strndup(state, strcspn(state, ":")) : strdup(fallback));
}

/* A smaller service holds too few huge pages to matter. */
#define SMALLEST_SERVICE (8.0 * MIB)

static bool is_source_on(const struct settings *settings, enum source_id id)
{
    const struct source *source = &source_table[id];
    const bool is_switched_on[SOURCE_COUNT] = {
#define SOURCE(name, ...) settings->collect_##name,
#include "probes/sources/sources.def"
#undef SOURCE
    };

    if (source->needs_live_host && *settings->root)
        return false;
    if (source->needs_cgroups && !settings->collect_cgroups)
        return false;
    if (id == SOURCE_processes && !settings->process_largest)
        return false;
    return is_switched_on[id];
}

void settings_apply_to_sources(const struct settings *settings, struct sources *sources)
{
    sources->disabled = 0;
    for (enum source_id id = 0; id < SOURCE_COUNT; id++)
        if (!is_source_on(settings, id))
            sources->disabled |= 1U << id;
    sources->options = (struct collector_options){
        .every_thp_size = settings->every_thp_size,
        .cgroups = { .largest = settings->cgroup_largest,
                     .include = settings->cgroup_include.item },
        .process_count = settings->process_largest,
        .services = { .largest = settings->service_largest,
                      .least_bytes = SMALLEST_SERVICE,
                      .most_walked = (double)settings->most_walked,
                      .adds_huge = true },
        .pod_links = settings->pod_links,
    };
}
