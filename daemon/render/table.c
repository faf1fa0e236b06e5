#include "daemon/render/table.h"

#include <stdarg.h>

#define MAX_COLUMNS 24

/* Counts characters, not bytes. */
static size_t width_of(const char *string, size_t length)
{
    size_t width = 0;

    for (size_t i = 0; i < length; i++)
        width += (string[i] & 0xc0) != 0x80;
    return width;
}

void text_tinted(struct text *text, enum tint tint, bool colour, const char *string)
{
    static const int codes[] = { [BOLD] = 1, [DIM] = 2, [GOOD] = 32, [WARN] = 33, [BAD] = 31 };

    if (colour && tint && *string)
        text_printf(text, "\033[%dm%s\033[0m", codes[tint], string);
    else
        text_put(text, string);
}

/* A cell is stored as a digit for its tint, its text, and a NUL. */
void table_cell(struct table *table, enum tint tint, const char *format, ...)
{
    va_list arguments;
    char cell[1024];

    va_start(arguments, format);
    vsnprintf(cell, sizeof cell, format, arguments);
    va_end(arguments);
    text_add(&table->cells, &(char){ (char)('0' + tint) }, 1);
    text_clean(&table->cells, cell);
    text_add(&table->cells, "", 1);
    table->count++;
}

void table_titles(struct table *table, const char *titles)
{
    do {
        size_t length = strcspn(titles, "|");

        table_cell(table, BOLD, "%.*s", (int)length, titles);
        titles += length;
    } while (*titles++);
}

void table_render(struct text *text, struct table *table, size_t indent, bool colour)
{
    size_t columns = strlen(table->align), widths[MAX_COLUMNS] = { 0 }, pending = indent;
    bool used[MAX_COLUMNS] = { false };
    const char *cell = table->cells.data;

    if (!columns)
        return;
    for (size_t i = 0; i < table->count; i++, cell += strlen(cell) + 1) {
        bool is_title = i < columns && *cell == '0' + BOLD && table->count > columns;

        widths[i % columns] = MAX(widths[i % columns], width_of(cell + 1, strlen(cell + 1)));
        used[i % columns] |= cell[1] && !is_title;
    }
    cell = table->cells.data;
    for (size_t i = 0; i < table->count; i++, cell += strlen(cell) + 1) {
        size_t column = i % columns, slack = widths[column] - width_of(cell + 1, strlen(cell + 1));
        bool right = table->align[column] == 'r';

        /* Blanks wait for the next text, so that no line ends in them. */
        if (used[column] && cell[1]) {
            text_printf(text, "%*s", (int)(pending + (right ? slack : 0)), "");
            text_tinted(text, (enum tint)(*cell - '0'), colour, cell + 1);
            pending = (right ? 0 : slack) + 2;
        } else if (used[column]) {
            pending += slack + 2;
        }
        if (column == columns - 1 || i == table->count - 1) {
            text_put(text, "\n");
            pending = indent;
        }
    }
    text_free(&table->cells);
    table->count = 0;
}

void text_wrap(struct text *text, const char *first, const char *paragraph, size_t width)
{
    CLEANUP(text_free) struct text clean = { 0 };
    size_t indent = width_of(first, strlen(first)), column = indent;

    text_clean(&clean, paragraph);
    text_put(text, first);
    for (char *rest = clean.data, *word; (word = strtok_r(rest, " ", &rest));) {
        size_t length = width_of(word, strlen(word));

        if (column > indent && column + 1 + length > width) {
            text_printf(text, "\n%*s", (int)indent, "");
            column = indent;
        } else if (column > indent) {
            text_put(text, " ");
            column++;
        }
        text_put(text, word);
        column += length;
    }
    text_put(text, "\n");
}

void text_fold(struct text *text, const char *first, const char *paragraph)
{
    CLEANUP(text_free) struct text pieces = { 0 };
    size_t room = FOLD_WIDTH - strlen(first), run = 0;

    for (const char *at = paragraph; *at; at++) {
        if (*at != ' ' && run >= room - 3 && (*at & 0xc0) != 0x80) {
            text_put(&pieces, " ");
            run = 0;
        }
        run = *at == ' ' ? 0 : run + 1;
        text_add(&pieces, at, 1);
    }
    text_wrap(text, first, text_string(&pieces), FOLD_WIDTH);
}
