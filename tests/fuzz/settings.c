/* What people and clients write: the configuration file, flags, the token file, request headers,
 * and names of processes and cgroups. The first byte chooses. */
#include "daemon/http/access.h"
#include "daemon/http/gzip.h"
#include "probes/cgroup/identity.h"
#include "tests/fuzz/fuzz.h"

/* Whatever is accepted is within its limits, and whatever is refused has a reason. */
static void load(const struct command *command, const char **arguments)
{
    CLEANUP(settings_free) struct settings settings;
    char error[REASON_SIZE] = "";
    int r = settings_load(&settings, command, (char **)arguments, error);

    require(r >= 0 || *error);
    for (size_t i = 0; r == 0 && i < option_count; i++) {
        const struct option_row *row = &option_rows[i];
        const void *field = (char *)&settings + row->offset;
        double value = row->type == DURATION || row->type == REAL ? *(const double *)field : 0;

        require(value == 0 || (value >= row->least && (row->most == 0 || value <= row->most)));
    }
}

/* One argument on each line, the first of them the command. */
static void try_flags(char *text)
{
    CLEANUP(list_free) struct list arguments = { 0 };
    const struct command *command;

    if (strstr(text, "--config"))
        return; /* it would name a file outside the scratch directory */
    while (text)
        list_add(&arguments, strsep(&text, "\n"));
    command = command_find(arguments.item[0]);
    if (command)
        load(command, arguments.item);
}

static void try_token(const char *text)
{
    CLEANUP(access_free) struct access access = { 0 };
    const struct settings settings = {
        .token_file = "./input", .tls_certificate = "", .tls_key = "", .tls_client_ca = ""
    };

    /* A header is longer than the token in it, so the file's own text never matches. */
    if (access_load(&access, &settings, &(struct access){ 0 }))
        require(!access_accepts_token(&access, text) && !access_accepts_token(&access, NULL));
    gzip_accepted(text);
}

static void try_name(const char *text)
{
    CLEANUP(text_free) struct text once = { 0 }, twice = { 0 };
    char cut[16];

    require(cgroup_owner(text).length <= strlen(text));
    text_clean(&once, text);
    text_clean(&twice, text_string(&once));
    require(streq(text_string(&once), text_string(&twice)));
    CLEAN_COPY(cut, text);
    require(skip_prefix(text_string(&once), cut));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    CLEANUP(free_pointer) char *text = size ? strndup((const char *)data + 1, size - 1) : NULL;

    if (!text)
        return 0;
    if (*data == 'c' || *data == 't')
        save_bytes("input", data + 1, size - 1);
    if (*data == 'c')
        load(command_find("serve"), (const char *[]){ "serve", "--config=input", NULL });
    else if (*data == 'f')
        try_flags(text);
    else if (*data == 't')
        try_token(text);
    else
        try_name(text);
    return 0;
}
