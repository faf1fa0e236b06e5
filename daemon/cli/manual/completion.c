/* Completion for bash. It needs nothing from the bash-completion package. */
#include "daemon/cli/manual/manual.h"
#include "probes/bench/bench.h"

static const char head[] =
    "# shellcheck shell=bash\n"
    "_thpmon() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} previous=${COMP_WORDS[COMP_CWORD - 1]}\n"
    "    local switches='' files='' directories='' values='' operands=(-W '') offer\n"
    "\n"
    "    # Bash splits --flag=value into three words.\n"
    "    [[ $word == = ]] && word=\n"
    "    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    case ${COMP_WORDS[*]:1:COMP_CWORD > 1} in\n";

static const char tail[] = "    esac\n"
                           "    if [[ \" ${COMP_WORDS[*]:0:COMP_CWORD} \" == *' -- '* ]]; then\n"
                           "        [[ $previous == -- ]] && offer=(-c) || offer=(-f)\n"
                           "    elif [[ \"$files \" == *\" $previous \"* ]]; then\n"
                           "        offer=(-f)\n"
                           "    elif [[ \"$directories \" == *\" $previous \"* ]]; then\n"
                           "        offer=(-d)\n"
                           "    elif [[ \"$values \" == *\" $previous \"* ]]; then\n"
                           "        offer=(-W '')\n"
                           "    elif [[ $word == -* ]]; then\n"
                           "        offer=(-W \"--help$switches$files$directories$values\")\n"
                           "    else\n"
                           "        offer=(\"${operands[@]}\")\n"
                           "    fi\n"
                           "    [[ ${offer[0]} == -W ]] || compopt -o filenames 2>/dev/null\n"
                           "    mapfile -t COMPREPLY < <(compgen \"${offer[@]}\" -- \"$word\")\n"
                           "}\n"
                           "complete -F _thpmon thpmon\n";

/* The shell variable that lists flags with this kind of argument. */
static const char *kind_of(const struct option_row *row)
{
    return row->type == FLAG                    ? "switches"
           : skip_prefix(row->argument, "FILE") ? "files"
           : streq(row->argument, "DIR")        ? "directories"
                                                : "values";
}

static void put_flag(struct text *text, const struct option_row *row)
{
    text_printf(text, "        %s+=' ", kind_of(row));
    if (row->type == FLAG)
        help_flag(text, row);
    else
        text_printf(text, "--%s", row->name);
    text_put(text, "'\n");
}

static void put_operands(struct text *text, const struct command *command)
{
    if (command->bit == BENCH) {
        text_put(text, "        operands=(-W '");
        for (size_t i = 0; i < EXPERIMENT_COUNT; i++)
            text_printf(text, " %s", experiments[i]->name);
        text_put(text, "')\n");
    } else if (command->operands) {
        text_printf(text, "        operands=(%s)\n",
                    command->runs_command             ? "-c"
                    : streq(command->operands, "DIR") ? "-d"
                                                      : "-f");
    }
}

void bash_completion(struct text *text)
{
    text_put(text, head);
    FOR_COMMANDS (command) {
        text_printf(text, "    %s)\n", command->name);
        FOR_ROWS (row)
            if (row->commands & command->bit)
                put_flag(text, row);
        put_operands(text, command);
        text_put(text, "        ;;\n");
    }
    text_put(text, "    '' | help)\n        switches=' --version' operands=(-W '");
    FOR_COMMANDS (command)
        text_printf(text, " %s", command->name);
    text_put(text, "')\n        ;;\n");
    text_put(text, tail);
}
