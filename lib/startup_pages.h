#pragma once

/* Unmaps the clean pages of the program and its libraries. Most were touched only to start, and
 * those still in use come back from the page cache. */
void release_startup_pages(void);
