/* Wiring: from the command line to one of the three jobs, and from that to an exit status. */
#include "config.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

#include "cli/guards.h"
#include "cli/options.h"
#include "handler/session.h"
#include "loop/consume.h"
#include "report/advice.h"
#include "report/preview.h"
#include "report/status.h"
#include "util/inherit.h"
#include "util/memory.h"
#include "util/message.h"
#include "util/signals.h"

/* For a failure before the loop, or in a job that only reads. */
static enum exit_status report(const struct outcome *outcome)
{
    message_error("%s", outcome->reason);
    message_error("nothing was touched. %s.",
                  outcome->kind == OUTCOME_USAGE ? "See hm-consume --help" : ADVICE_RUN_AGAIN);
    return outcome_traits(outcome->kind)->status;
}

static enum exit_status finish_printing(void)
{
    struct outcome outcome;
    /* If only an earlier write has failed, its errno is long gone. */
    errno = EIO;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return STATUS_DONE;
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
    struct command command;
    bool ok = command_prepare(&command, settings->command, settings->script, command_mode(settings),
                              &outcome) &&
              signals_start(&outcome);
    enum exit_status status = ok ? consume(settings, spool, &command) : report(&outcome);
    command_free(&command);
    return status;
}

static enum exit_status work_on(struct settings *settings, struct spool *spool)
{
    struct outcome outcome;
    if (!spool_open(spool, settings->dirs[0], &outcome) ||
        !guards_check_places(settings, spool, &outcome))
        return report(&outcome);
    if (!settings->dry_run)
        return deliver(settings, spool);
    return preview_print(spool, settings->after, settings->count, &outcome) ? finish_printing()
                                                                            : report(&outcome);
}

static enum exit_status show_status(const struct settings *settings)
{
    struct outcome outcome;
    if (settings->dir_count == 1)
        return status_print_one(settings->dirs[0], settings->json, &outcome) ? finish_printing()
                                                                             : report(&outcome);
    bool read_all = status_print_many(settings->dirs, settings->dir_count, settings->json);
    return finish_printing() == STATUS_DONE && read_all ? STATUS_DONE : STATUS_SYSTEM;
}

static enum exit_status act_on(struct settings *settings)
{
    struct outcome outcome;
    if (settings->help)
        options_print_help();
    else if (settings->version)
        puts("hm-consume " PACKAGE_VERSION);
    if (settings->help || settings->version)
        return finish_printing();
    if (!guards_check_words(settings, &outcome))
        return report(&outcome);

    message_set_quiet(settings->quiet);
    session_init();
    if (settings->status)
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
