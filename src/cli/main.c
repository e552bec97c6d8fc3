/* Wiring: from the command line to one of the three jobs, and from that to an exit status. */
#include "config.h"

#include <stdio.h>
#include <stdlib.h>

#include "cli/guards.h"
#include "cli/options.h"
#include "handler/session.h"
#include "loop/consume.h"
#include "loop/policy.h"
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
    return policy_exit_status(outcome->kind);
}

static enum exit_status finish_printing(void)
{
    struct outcome outcome;
    if (fflush(stdout) == 0 && !ferror(stdout))
        return STATUS_DONE;
    outcome_errno(&outcome, "cannot write to standard output");
    return report(&outcome);
}

static enum exit_status deliver(const struct settings *settings, struct spool *spool)
{
    struct outcome outcome;
    struct command command;
    enum exit_status status;
    if (command_prepare(&command, settings->command, settings->script,
                        settings->worker ? COMMAND_WORKER : COMMAND_PER_PAYLOAD, &outcome) &&
        signals_start(&outcome))
        status = consume(settings, spool, &command);
    else
        status = report(&outcome);
    command_free(&command);
    return status;
}

static enum exit_status work_on(struct settings *settings, struct spool *spool)
{
    struct outcome outcome;
    if (settings->status)
        return status_print(spool, settings->json, &outcome) ? finish_printing() : report(&outcome);

    enum exit_status status;
    if (!guards_check_places(settings, spool, &outcome))
        status = report(&outcome);
    else if (settings->dry_run)
        status = preview_print(spool, settings->after, settings->count, &outcome)
                     ? finish_printing()
                     : report(&outcome);
    else
        status = deliver(settings, spool);
    free(settings->archive_path);
    free(settings->dead_letter_path);
    return status;
}

static enum exit_status run_command_line(int argc, char **argv)
{
    struct outcome outcome;
    static struct settings settings;
    if (!inherit_standard_streams(&outcome) || !options_parse(&settings, argc, argv, &outcome))
        return report(&outcome);
    if (settings.help)
        options_print_help();
    else if (settings.version)
        puts("hm-consume " PACKAGE_VERSION);
    if (settings.help || settings.version)
        return finish_printing();
    if (!guards_check_words(&settings, &outcome))
        return report(&outcome);

    message_set_quiet(settings.quiet);
    session_init();
    struct spool spool;
    enum exit_status status = spool_open(&spool, settings.dirs[0], &outcome)
                                  ? work_on(&settings, &spool)
                                  : report(&outcome);
    spool_close(&spool);
    return status;
}

int main(int argc, char **argv)
{
    memory_init();
    return (int)run_command_line(argc, argv);
}
