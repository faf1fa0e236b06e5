#include "lib/moment.h"

#include "lib/parse.h"
#include "lib/text.h"

/* "12 hours" and "3 days ago" */
static bool read_in_words(const char *text, double *ago)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = { { "seconds", 1 },
                  { "minutes", 60 },
                  { "hours", 3600 },
                  { "days", DAY },
                  { "weeks", 7 * DAY } };
    char number[12], unit[12];
    int length = 0;

    if (sscanf(text, " %11[0-9.] %11[A-Za-z] %n", number, unit, &length) != 2 ||
        (text[length] && strcasecmp(text + length, "ago") != 0))
        return false;
    for (size_t i = 0; i < LENGTH(units); i++) {
        *ago = strtod(number, NULL) * units[i].seconds;
        if (strncasecmp(unit, units[i].name, strlen(unit)) == 0 && !streq(unit, "M"))
            return true;
    }
    return false;
}

/* "22:00" and "12-28 10:00", as the page prints them, are the latest such time. */
static bool read_without_year(const char *text, double now, double *time)
{
    const bool has_day = strchr(text, '-');
    const double step = has_day ? 366 * DAY : DAY;
    char whole[48];

    for (int back = 0; back < 2 && strlen(text) < 20; back++) {
        FORMAT(whole, "%.*s%s%s", has_day ? (int)strlen("1970-") : (int)strlen("1970-01-01"),
               show_time(now - back * (has_day ? step - DAY : step)).text, has_day ? "" : " ",
               text);
        if (parse_time(whole, time) == 0 && *time <= now)
            return true;
    }
    return false;
}

bool parse_moment(const char *text, double now, double *time)
{
    double ago = 0;

    if (strcasecmp(text, "now") != 0 && parse_duration(text, &ago) < 0 &&
        !read_in_words(text, &ago))
        return parse_time(text, time) == 0 || read_without_year(text, now, time);
    *time = fmax(now - ago, 0);
    return true;
}
