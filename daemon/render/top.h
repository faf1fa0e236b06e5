/* The screen of `thpmon top`, drawn from the document that --json prints. */
#pragma once

#include "lib/json.h"

struct screen {
    size_t rows;          /* in each table, at most */
    size_t width, height; /* to fit into; 0 for no limit */
    bool colour;
};

/* `earlier` is the document of the update before, or NULL. */
void top_render(struct text *text, const cJSON *document, const cJSON *earlier,
                const struct screen *screen);
