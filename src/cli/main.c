/* Wiring: from the command line to the job that it asks for, and from that to an exit status. */
#include "config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/guards.h"
#include "cli/options.h"
#include "commit/redo.h"
#include "commit/requeue.h"
#include "handler/session.h"
#include "loop/consume.h"
#include "payload/selection.h"
#include "report/advice.h"
#include "report/status.h"
#include "spool/arrivals.h"
#include "spool/spool.h"
#include "util/inherit.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/signals.h"
#include "util/text.h"
#include "util/units.h"

/* --dry-run: prints the names that a run would take, in order. The caller flushes stdout. */
static bool print_names(const struct spool *spool, const struct selection *selection, int64_t count,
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

/* For a failure before the loop, or in a job that only reads. */
static enum exit_status report(const struct outcome *outcome)
{
    message_error("%s", outcome->reason);
    message_error("nothing was touched. %s.",
                  outcome->kind == OUTCOME_USAGE ? "See hm-consume --help" : ADVICE_RUN_AGAIN);
    return outcome_traits(outcome->kind)->status;
}

static enum exit_status finish_printing(enum exit_status status)
{
    struct outcome outcome;
    /* The errno of an earlier write is long gone, so we give the flush something to fail on. */
    if (ferror(stdout))
        putchar('\n');
    errno = EIO;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return status;
    outcome_errno(&outcome, "cannot write to standard output");
    return report(&outcome);
}

static enum command_mode command_mode(const struct settings *settings)
{
    if (settings->worker)
        return COMMAND_WORKER;
    return settings->batch ? COMMAND_PER_BATCH : COMMAND_PER_PAYLOAD;
}

static enum exit_status deliver(const struct settings *settings, struct spool *spool)
{
    struct outcome outcome;
    struct command command = {0};
    bool ok =
        signals_start(&outcome) && command_prepare(&command, settings->command, settings->script,
                                                   command_mode(settings), &outcome);
    enum exit_status status = ok ? consume(settings, spool, &command) : report(&outcome);
    command_free(&command);
    return status;
}

static bool start_requeue(const struct settings *settings, const struct spool *spool,
                          bool *left_some, struct outcome *outcome)
{
    struct requeue_request request = {.spool = spool,
                                      .dead_letters = settings->dead_letter_path,
                                      .ids = settings->dirs + 1,
                                      .id_count = settings->dir_count - 1,
                                      .dry_run = settings->dry_run};
    return requeue(&request, left_some, outcome);
}

static bool start_redo(const struct settings *settings, const struct spool *spool, bool *left_some,
                       struct outcome *outcome)
{
    struct redo_request request = {.spool = spool,
                                   .since = settings->redo.time,
                                   .selection = &settings->selection,
                                   .ids = settings->dirs + 1,
                                   .id_count = settings->dir_count - 1,
                                   .archive = settings->archive_path,
                                   .dry_run = settings->dry_run};
    return redo(&request, left_some, outcome);
}

static enum exit_status bring_back(const struct settings *settings, const struct spool *spool)
{
    struct outcome outcome;
    bool left_some = false;
    if ((settings->requeue ? start_requeue : start_redo)(settings, spool, &left_some, &outcome))
        return finish_printing(left_some ? STATUS_INCOMPLETE : STATUS_DONE);
    if (outcome.kind != OUTCOME_SYSTEM)
        return report(&outcome);
    message_error("%s", outcome.reason);
    message_error("no entry is lost. " ADVICE_RUN_AGAIN ".");
    return STATUS_SYSTEM;
}

static enum exit_status work_on(struct settings *settings, struct spool *spool)
{
    struct outcome outcome;
    int64_t number;
    if (!spool_open(spool, settings->dirs[0], &outcome)) {
        /* As in xargs -n 1. */
        if (settings->dry_run && units_parse_count(settings->dirs[0], 0, INT64_MAX, &number))
            outcome_append(&outcome, ". -n is --dry-run; for a number of entries, use --count");
        return report(&outcome);
    }
    if (!guards_check_places(settings, spool, &outcome))
        return report(&outcome);
    if (settings->requeue || settings->redo.has_time)
        return bring_back(settings, spool);
    if (!settings->dry_run)
        return deliver(settings, spool);
    return print_names(spool, &settings->selection, settings->count, &outcome)
               ? finish_printing(STATUS_DONE)
               : report(&outcome);
}

static enum exit_status show_status(const struct settings *settings)
{
    struct outcome outcome;
    enum exit_status status;
    struct criteria criteria = {.is_check = settings->check, .stuck_after = settings->stuck_after};
    return status_report(settings->dirs, settings->dir_count, criteria, settings->json, &status,
                         &outcome)
               ? finish_printing(status)
               : report(&outcome);
}

static enum exit_status act_on(struct settings *settings)
{
    struct outcome outcome;
    if (settings->help)
        options_print_help();
    else if (settings->version)
        puts("hm-consume " PACKAGE_VERSION);
    if (settings->help || settings->version)
        return finish_printing(STATUS_DONE);
    bool reports = settings->status || settings->check;
    if (!reports && !settings->requeue && !settings->redo.has_time)
        selection_find_lone_entry(&settings->selection, &settings->dirs[0]);
    if (!guards_check_words(settings, &outcome))
        return report(&outcome);

    message_set_quiet(settings->quiet);
    session_init();
    if (reports)
        return show_status(settings);
    struct spool spool;
    enum exit_status status = work_on(settings, &spool);
    spool_close(&spool);
    return status;
}

int main(int argc, char **argv)
{
    struct outcome outcome;
    struct settings settings = {0};
    memory_init();
    bool ok = inherit_standard_streams(&outcome) && options_parse(&settings, argc, argv, &outcome);
    enum exit_status status = ok ? act_on(&settings) : report(&outcome);
    free(settings.dirs);
    free(settings.archive_path);
    free(settings.dead_letter_path);
    return (int)status;
}
