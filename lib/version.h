/* Which release this is, and which commit it was built from. */
#pragma once

/* "0.2.0", and "1a2b3c4d5e6f" or "unknown". */
extern const char thpmon_version[], thpmon_commit[];
