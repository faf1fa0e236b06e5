/* Building JSON with cJSON: exact numbers, clean strings, and no key for what does not apply. */
#pragma once

#include <cJSON.h>

#include "lib/text.h"

#define JSON_SCHEMA 1

/* {"schema": 1} */
cJSON *json_document(void);

/* These leave the key out if the string is NULL or empty, or the number is not finite. */
void json_string(cJSON *object, const char *key, const char *foreign);
void json_real(cJSON *object, const char *key, double value);
void json_time(cJSON *object, const char *key, double unix_seconds);
void json_count(cJSON *object, const char *key, uint64_t count);

/* Leaves the key out for 0. */
void json_nonzero(cJSON *object, const char *key, uint64_t count);

/* These add an empty object or array, and return it. */
cJSON *json_object(cJSON *object, const char *key);
cJSON *json_array(cJSON *object, const char *key);
cJSON *json_append(cJSON *array);

/* Sorts an array of objects by a number in each, the largest first. Equal ones keep their order,
 * and those without the key come last. */
void json_sort_falling(cJSON *array, const char *key);

/* NULL, "" and NAN for what is absent or of another type. */
cJSON *json_get(const cJSON *object, const char *key);
const char *json_get_string(const cJSON *object, const char *key);
double json_get_real(const cJSON *object, const char *key);

/* Appends the document and a newline, and frees it. */
void json_render(struct text *text, cJSON *document, bool indented);

static inline void json_free(cJSON **document)
{
    cJSON_Delete(*document);
}
