#include "lib/list.h"

void list_add(struct list *list, const char *item)
{
    list->item = check_alloc(reallocarray(list->item, list->count + 2, sizeof item));
    list->item[list->count++] = item;
    list->item[list->count] = NULL;
}

void list_free(struct list *list)
{
    free(list->item);
    *list = (struct list){ 0 };
}

void list_free_items(struct list *list)
{
    for (size_t i = 0; i < list->count; i++)
        free((char *)list->item[i]);
    list_free(list);
}
