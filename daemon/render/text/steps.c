#include "daemon/render/steps.h"

#include "daemon/render/text/table.h"

#define INDENT "     "

static size_t shell_word_length(const char *word)
{
    const char *at = word;

    for (bool quoted = false; *at && (quoted || *at != ' '); at++) {
        if (!quoted && *at == '\\' && at[1])
            at++;
        else
            quoted ^= *at == '\'';
    }
    return (size_t)(at - word);
}

/* `margin` starts every line, and `first` the first one. */
static void add_command(struct text *text, const char *margin, const char *first,
                        const char *command)
{
    size_t column = strlen(margin) + strlen(first);

    text_printf(text, "%s%s", margin, first);
    for (const char *word = command; *word; word += *word == ' ') {
        size_t length = shell_word_length(word);

        if (word > command && column + 1 + length + (word[length] ? 2 : 0) > FOLD_WIDTH) {
            text_printf(text, " \\\n%s ", margin);
            column = strlen(margin) + 1;
        }
        text_printf(text, "%s%.*s", word > command ? " " : "", (int)length, word);
        column += length + (word > command);
        word += length;
    }
    text_put(text, "\n");
}

/* As a comment, so that pasting both lines does not undo the first. */
void undo_text(struct text *text, const char *command)
{
    add_command(text, INDENT "#", " undo: ", command);
}

void steps_text(struct text *text, const struct steps *steps)
{
    for (size_t i = 0; i < steps->count; i++) {
        const struct step *step = &steps->step[i];
        char number[16];

        FORMAT(number, "  %zu. ", i + 1);
        text_fold(text, number, step->action);
        if (step->command)
            add_command(text, INDENT, "", step->command);
        if (step->undo)
            undo_text(text, step->undo);
    }
}
