#include "daemon/cli/variants.h"

#include <strings.h>

#define LONGEST_NAME (sizeof((struct result *)NULL)->name - 1)

struct span {
    const char *start;
    int length;
};

static size_t count_values(const char *values)
{
    size_t count = 1;

    for (; *values; values++)
        count += *values == ',';
    return count;
}

static struct span nth_value(const char *values, size_t n)
{
    for (; n; n--)
        values += strcspn(values, ",") + 1;
    return (struct span){ values, (int)strcspn(values, ",") };
}

/* The parameters come as name, values, name, values. The last one varies fastest. */
static struct span chosen_value(const struct list *parameters, size_t position, size_t index)
{
    const char *values = parameters->item[position + 1];

    for (size_t later = position + 2; later < parameters->count; later += 2)
        index /= count_values(parameters->item[later + 1]);
    return nth_value(values, index % count_values(values));
}

/* Returns what follows "{name}" if the text starts with it. */
static const char *after_placeholder(const char *text, const char *name)
{
    const char *rest = *text == '{' ? skip_prefix(text + 1, name) : NULL;

    return rest ? skip_prefix(rest, "}") : NULL;
}

/* Other braces stay, and a value is not searched again. */
static char *substitute(const struct list *parameters, size_t index, const char *pattern)
{
    struct text text = { 0 };

    text_put(&text, "");
    while (*pattern) {
        struct span piece = { pattern, 1 };
        const char *rest = NULL;

        for (size_t i = 0; !rest && i < parameters->count; i += 2) {
            rest = after_placeholder(pattern, parameters->item[i]);
            if (rest)
                piece = chosen_value(parameters, i, index);
        }
        text_add(&text, piece.start, (size_t)piece.length);
        pattern = rest ?: pattern + 1;
    }
    return text.data;
}

static bool is_used(const struct settings *settings, const char *name)
{
    CLEANUP(text_free) struct text placeholder = { 0 };
    bool used;

    text_printf(&placeholder, "{%s}", name);
    used = strstr(settings->prepare, placeholder.data) || strstr(settings->input, placeholder.data);
    for (size_t i = 0; i < settings->operand_count; i++)
        used = used || strstr(settings->operands[i], placeholder.data);
    for (size_t i = 0; i < settings->environment.count; i++)
        used = used || strstr(settings->environment.item[i], placeholder.data);
    return used;
}

/* Returns NULL, or what is wrong with the parameter at that position. */
static const char *parameter_problem(const struct settings *settings, size_t position)
{
    const char *const *item = settings->parameters.item;

    for (size_t earlier = 0; earlier < position; earlier += 2)
        if (streq(item[earlier], item[position]))
            return "is given twice";
    if (!is_used(settings, item[position]))
        return "is not used: put its name in braces in the command, --prepare, --env or --input";
    for (size_t i = 0, count = count_values(item[position + 1]); i < count; i++) {
        struct span value = nth_value(item[position + 1], i);

        if (!value.length)
            return "has an empty value";
        for (const char *other = item[position + 1]; other < value.start;
             other += strcspn(other, ",") + 1)
            if (strncmp(other, value.start, (size_t)value.length) == 0 &&
                other[value.length] == ',')
                return "has a value twice";
    }
    return NULL;
}

/* Returns the NAME=VALUE of a BACKING:NAME=VALUE that is for this backing. */
static const char *setting_for(const char *entry, const struct backing *backing)
{
    size_t length = strlen(backing->name);

    return strncasecmp(entry, backing->name, length) == 0 && entry[length] == ':'
               ? entry + length + 1
               : NULL;
}

static const char *environment_problem(const char *entry, const struct backings *backings)
{
    const char *colon = entry + strcspn(entry, ":=");

    if (*colon != ':' || colon[1] == '=' || !strchr(colon, '='))
        return "is not BACKING:NAME=VALUE, as in thp:MALLOC_CONF=thp:always";
    for (size_t i = 0; i < backings->count; i++)
        if (setting_for(entry, &backings->backing[i]))
            return NULL;
    return "is for a backing that is not in --backing";
}

static void name_variant(struct text *name, const struct settings *settings, size_t index)
{
    CLEANUP(text_free) struct text raw = { 0 };
    const struct list *parameters = &settings->parameters;

    for (size_t i = 0; i < parameters->count; i += 2) {
        struct span value = chosen_value(parameters, i, index);

        text_printf(&raw, "%s%s=%.*s", i ? " " : "", parameters->item[i], value.length,
                    value.start);
    }
    if (raw.length) {
        text_clean(name, raw.data);
    } else {
        char program[LONGEST_NAME + 1];

        CLEAN_COPY(program,
                   *basename(settings->operands[0]) ? basename(settings->operands[0]) : "command");
        text_put(name, program);
    }
}

size_t variants_count(const struct settings *settings, const struct backings *backings,
                      char error[REASON_SIZE])
{
    const struct list *parameters = &settings->parameters;
    const char *problem;
    size_t count = 1;

    for (size_t i = 0; i < settings->environment.count; i++) {
        problem = environment_problem(settings->environment.item[i], backings);
        if (problem) {
            snprintf(error, REASON_SIZE, "--env %.100s %s", settings->environment.item[i], problem);
            return 0;
        }
    }
    for (size_t i = 0; i < parameters->count; i += 2) {
        count *= count_values(parameters->item[i + 1]);
        problem = count > MAX_VARIANTS ? "makes more than 1,000 combinations"
                                       : parameter_problem(settings, i);
        if (problem) {
            snprintf(error, REASON_SIZE, "--parameter-list %.100s %s", parameters->item[i],
                     problem);
            return 0;
        }
    }
    /* Names that were cut could not be told apart. */
    for (size_t i = 0; i < count; i++) {
        CLEANUP(text_free) struct text name = { 0 };

        name_variant(&name, settings, i);
        if (name.length > LONGEST_NAME) {
            snprintf(error, REASON_SIZE, "--parameter-list: %.40s... is longer than %zu bytes",
                     name.data, LONGEST_NAME);
            return 0;
        }
    }
    return count;
}

void variant_apply(struct variant *variant, const struct settings *settings, size_t index,
                   struct comparison *comparison)
{
    const struct list *parameters = &settings->parameters, *entries = &settings->environment;

    name_variant(&variant->name, settings, index);
    comparison->name = text_string(&variant->name);
    variant->prepare = substitute(parameters, index, settings->prepare);
    comparison->program.prepare = variant->prepare;
    variant->input = substitute(parameters, index, settings->input);
    comparison->program.input = variant->input;
    variant->arguments = check_alloc(calloc(settings->operand_count + 1, sizeof(char *)));
    for (size_t i = 0; i < settings->operand_count; i++)
        variant->arguments[i] = substitute(parameters, index, settings->operands[i]);
    comparison->program.arguments = (const char *const *)variant->arguments;

    for (size_t side = 0; side < comparison->backings->count; side++) {
        char **next = variant->environment[side] =
            check_alloc(calloc(entries->count + 1, sizeof *next));

        comparison->environment[side] = (const char *const *)next;
        for (size_t i = 0; i < entries->count; i++) {
            const char *setting =
                setting_for(entries->item[i], &comparison->backings->backing[side]);

            if (setting)
                *next++ = substitute(parameters, index, setting);
        }
    }
}

static void free_strings(char **strings)
{
    for (size_t i = 0; strings && strings[i]; i++)
        free(strings[i]);
    free(strings);
}

void variant_free(struct variant *variant)
{
    text_free(&variant->name);
    free(variant->prepare);
    free(variant->input);
    free_strings(variant->arguments);
    for (size_t i = 0; i < MAX_BACKINGS; i++)
        free_strings(variant->environment[i]);
}
