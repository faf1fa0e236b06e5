#include "daemon/history/expiry.h"

#include "daemon/history/span.h"

/* With the two days at its ends, which may hold only seconds. A daemon that ran on across a gap, as
 * where files were moved away, proves the time to have passed. */
static double doubtful_seconds(double earlier_day, double later_day, bool follows_break)
{
    return follows_break && later_day - earlier_day > DAY ? later_day - earlier_day + DAY : 0;
}

double day_proven_age(const struct day_files *files, const struct day_file *file, double now)
{
    const double today = floor(now / DAY) * DAY;
    double age = now - (file->day + DAY), previous = file->day;

    for (const struct day_file *later = file; later < files->file + files->count; later++) {
        if (later->owner != FROM_THIS_HOST || later->day > today)
            continue;
        age -= doubtful_seconds(previous, later->day, later->follows_break);
        previous = later->day;
    }
    return age - doubtful_seconds(previous, today, true);
}
