#include "probes/services/environment.h"

#define BLANKS " \t"
#define LINE_ENDS "\n\r"
#define ESCAPED "\"\\`$" /* within double quotes */

const char *environment_value(const struct list *environment, const char *name)
{
    for (size_t i = environment->count; i--;) {
        const char *rest = skip_prefix(environment->item[i], name);

        if (rest && *rest == '=')
            return rest + 1;
    }
    return NULL;
}

static const char *take_single_quoted(const char *at, struct text *value)
{
    const char *end = strchrnul(at, '\'');

    text_add(value, at, (size_t)(end - at));
    return end + (*end != '\0');
}

static const char *take_double_quoted(const char *at, struct text *value)
{
    for (; *at && *at != '"'; at++) {
        if (*at == '\\' && at[1] == '\n') {
            at++;
            continue;
        }
        if (*at == '\\' && at[1] && strchr(ESCAPED, at[1]))
            at++;
        text_add(value, at, 1);
    }
    return at + (*at != '\0');
}

/* To the end of the line, without the blanks there. Quotes within it are ordinary characters. */
static const char *take_unquoted(const char *at, struct text *value)
{
    size_t kept = value->length;

    for (; *at && !strchr(LINE_ENDS, *at); at++) {
        const bool is_escaped = *at == '\\';

        if (is_escaped && !*++at)
            break;
        if (!is_escaped || !strchr(LINE_ENDS, *at))
            text_add(value, at, 1);
        if (is_escaped || !strchr(BLANKS, *at))
            kept = value->length;
    }
    value->length = kept;
    text_put(value, "");
    return at;
}

static const char *take_value(const char *at, struct text *value)
{
    for (;;) {
        at += strspn(at, BLANKS);
        if (*at == '\'')
            at = take_single_quoted(at + 1, value);
        else if (*at == '"')
            at = take_double_quoted(at + 1, value);
        else
            return take_unquoted(at, value);
    }
}

void environment_file_parse(const char *text, struct list *environment)
{
    for (const char *at = text; *(at += strspn(at, BLANKS LINE_ENDS));) {
        size_t length = strcspn(at, "=" LINE_ENDS);
        const char *value = at + length + 1;
        struct text entry = { 0 };

        if (*at == '#' || *at == ';' || at[length] != '=') {
            at += strcspn(at, LINE_ENDS);
            continue;
        }
        while (length && strchr(BLANKS, at[length - 1]))
            length--;
        text_printf(&entry, "%.*s=", (int)length, at);
        at = take_value(value, &entry);
        list_add(environment, entry.data);
    }
}

void environment_file_put(struct text *text, const char *name, const char *value)
{
    text_printf(text, "%s=\"", name);
    for (const char *at = value; *at; at++)
        text_printf(text, "%s%c", strchr(ESCAPED, *at) ? "\\" : "", *at);
    text_put(text, "\"");
}
