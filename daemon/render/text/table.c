#include "daemon/render/text/table.h"

/* Counts characters, not bytes. */
static size_t width_of(const char *string)
{
    size_t width = 0;

    for (; *string; string++)
        width += (*string & 0xc0) != 0x80;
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

void table_cell(struct table *table, enum tint tint, const char *format, ...)
{
    char cell[1024];

    FORMAT_ARGUMENTS(cell, sizeof cell, format);
    *APPEND(table->cells, table->count) = (struct table_cell){ tint, clean_dup(cell) };
}

void table_titles(struct table *table, const char *titles)
{
    do {
        size_t length = strcspn(titles, "|");

        table_cell(table, BOLD, "%.*s", (int)length, titles);
        titles += length;
    } while (*titles++);
}

/* 0 if the column is empty below its title. */
static size_t column_width(const struct table *table, size_t column)
{
    size_t columns = strlen(table->align), width = 0;
    bool used = false;

    for (size_t i = column; i < table->count; i += columns) {
        bool is_title = i == column && table->cells[i].tint == BOLD && table->count > columns;

        width = MAX(width, width_of(table->cells[i].text));
        used |= *table->cells[i].text && !is_title;
    }
    return used ? width : 0;
}

void table_render(struct text *text, struct table *table, size_t indent, bool colour)
{
    size_t columns = strlen(table->align), blanks = indent;
    CLEANUP(free_pointer) size_t *widths = check_alloc(calloc(columns, sizeof *widths));

    for (size_t column = 0; column < columns; column++)
        widths[column] = column_width(table, column);
    for (size_t i = 0, column = 0; i < table->count; i++) {
        struct table_cell *cell = &table->cells[i];
        size_t slack = widths[column] - width_of(cell->text);
        bool right = table->align[column] == 'r';

        /* Blanks are written only before more text, so that no line ends in them. */
        if (widths[column] && *cell->text) {
            text_printf(text, "%*s", (int)(blanks + (right ? slack : 0)), "");
            text_tinted(text, cell->tint, colour, cell->text);
            blanks = (right ? 0 : slack) + 2;
        } else if (widths[column]) {
            blanks += slack + 2;
        }
        if (++column == columns || i == table->count - 1) {
            text_put(text, "\n");
            blanks = indent;
            column = 0;
        }
        free(cell->text);
    }
    free(table->cells);
    *table = (struct table){ table->align };
}

void text_wrap(struct text *text, const char *first, const char *paragraph, size_t width)
{
    CLEANUP(free_pointer) char *clean = clean_dup(paragraph);
    size_t indent = width_of(first), column = indent;

    text_put(text, first);
    for (char *rest = clean, *word; (word = strtok_r(rest, " ", &rest));) {
        size_t length = width_of(word);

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
