/* Building JSON with cJSON: exact numbers, clean strings, and no key for what does not apply. */
#pragma once

#include <cJSON.h>

#include "lib/text.h"

#define JSON_SCHEMA 1

/* {"schema": 1} */
cJSON *json_document(void);

/* These leave the key out if the string is empty or the number is not finite. */
void json_string(cJSON *object, const char *key, const char *foreign);
void json_real(cJSON *object, const char *key, double value);
void json_time(cJSON *object, const char *key, double unix_seconds);
void json_count(cJSON *object, const char *key, uint64_t count);

/* Adds an empty object to an array, and returns it. */
cJSON *json_append(cJSON *array);

/* "" and NAN for what is absent or of another type. */
const char *json_get_string(const cJSON *object, const char *key);
double json_get_real(const cJSON *object, const char *key);

/* Appends the document and a newline, and frees it. */
void json_render(struct text *text, cJSON *document, bool indented);

static inline void json_free(cJSON **document)
{
    cJSON_Delete(*document);
}
