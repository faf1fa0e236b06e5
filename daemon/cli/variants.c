#include "daemon/cli/variants.h"

#define LONGEST_NAME (sizeof((struct result *)NULL)->name - 1)

struct substring {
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

static struct substring nth_value(const char *values, size_t n)
{
    for (; n; n--)
        values += strcspn(values, ",") + 1;
    return (struct substring){ values, (int)strcspn(values, ",") };
}

/* The parameters come as name, values, name, values. The last one varies fastest. */
static struct substring chosen_value(const struct list *parameters, size_t position, size_t index)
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
        struct substring piece = { pattern, 1 };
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
    used = strstr(settings->prepare, placeholder.data) ||
           strstr(settings->input, placeholder.data) ||
           strstr(settings->server, placeholder.data) || strstr(settings->ready, placeholder.data);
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
        return "is not used: put its name in braces in the command, --server, --prepare, --env or "
               "--input";
    for (size_t i = 0, count = count_values(item[position + 1]); i < count; i++) {
        struct substring value = nth_value(item[position + 1], i);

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

/* The values of the parameters, or else the program's name. Returns a string to free. */
static char *variant_name(const struct settings *settings, size_t index)
{
    CLEANUP(text_free) struct text name = { 0 };
    const struct list *parameters = &settings->parameters;
    const char *program = basename(settings->operands[0]);
    char cut[LONGEST_NAME + 1];

    for (size_t i = 0; i < parameters->count; i += 2) {
        struct substring value = chosen_value(parameters, i, index);

        text_printf(&name, "%s%s=%.*s", i ? " " : "", parameters->item[i], value.length,
                    value.start);
    }
    CLEAN_COPY(cut, *program ? program : "command");
    return clean_dup(name.length ? name.data : cut);
}

size_t variants_count(const struct settings *settings, const struct backings *backings,
                      char error[REASON_SIZE])
{
    const struct list *parameters = &settings->parameters;
    const char *problem;
    size_t count = 1;

    for (size_t i = 0; i < settings->environment.count; i++) {
        problem = environment_problem(settings->environment.item[i], backings);
        if (problem)
            return set_error(error, "--env %.100s %s", settings->environment.item[i], problem);
    }
    for (size_t i = 0; i < parameters->count; i += 2) {
        count *= count_values(parameters->item[i + 1]);
        problem = count > MAX_VARIANTS ? "makes more than 1,000 combinations"
                                       : parameter_problem(settings, i);
        if (problem)
            return set_error(error, "--parameter-list %.100s %s", parameters->item[i], problem);
    }
    /* Names that were cut could not be told apart. */
    for (size_t i = 0; i < count; i++) {
        CLEANUP(free_pointer) char *name = variant_name(settings, i);

        if (strlen(name) > LONGEST_NAME)
            return set_error(error, "--parameter-list: %.40s... is longer than %zu bytes", name,
                             LONGEST_NAME);
    }
    return count;
}

void variant_apply(struct comparison *comparison, const struct settings *settings, size_t index)
{
    const struct list *parameters = &settings->parameters, *entries = &settings->environment;
    struct program *program = &comparison->program;

    comparison->name = variant_name(settings, index);
    program->prepare = substitute(parameters, index, settings->prepare);
    program->server = substitute(parameters, index, settings->server);
    program->ready = substitute(parameters, index, settings->ready);
    program->input = substitute(parameters, index, settings->input);
    for (size_t i = 0; i < settings->operand_count; i++)
        list_add(&program->arguments, substitute(parameters, index, settings->operands[i]));
    for (size_t backing = 0; backing < comparison->backings->count; backing++) {
        for (size_t i = 0; i < entries->count; i++) {
            const char *setting =
                setting_for(entries->item[i], &comparison->backings->backing[backing]);

            if (setting)
                list_add(&comparison->environment[backing], substitute(parameters, index, setting));
        }
    }
}

void variant_free(struct comparison *comparison)
{
    free(comparison->name);
    free(comparison->program.prepare);
    free(comparison->program.server);
    free(comparison->program.ready);
    free(comparison->program.input);
    list_free_items(&comparison->program.arguments);
    for (size_t i = 0; i < MAX_BACKINGS; i++)
        list_free_items(&comparison->environment[i]);
}
