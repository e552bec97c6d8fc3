#include "config.h"

#include "report/preview.h"

#include <stdio.h>

#include "spool/arrivals.h"
#include "util/text.h"

bool preview_print(const struct spool *spool, const struct selection *selection, int64_t count,
                   struct outcome *outcome)
{
    struct arrivals arrivals;
    arrivals_start(&arrivals, spool, (struct arrivals_setup){.selection = *selection});
    bool ok = true;
    while (ok && arrivals.state != ARRIVALS_KNOWN)
        ok = arrivals_update(&arrivals, false, outcome);
    for (const char *name; ok && count > 0 && (name = arrivals_next(&arrivals)); count--) {
        char shown[NAME_SIZE * TEXT_ESCAPE_GROWTH + 1];
        text_escape(shown, sizeof shown, name);
        puts(shown);
        arrivals_pop(&arrivals);
    }
    arrivals_free(&arrivals);
    return ok;
}
