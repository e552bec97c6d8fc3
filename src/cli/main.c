/* Wiring: from the command line to one of the three jobs, and from that to an exit status. */
#include "config.h"

#include <stdio.h>
#include <stdlib.h>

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

static enum exit_status deliver(const struct options *options, struct spool *spool,
                                const struct destinations *destinations)
{
    struct outcome outcome;
    struct command command;
    enum exit_status status;
    if (command_prepare(&command, options->command, options->script, options->worker, &outcome) &&
        signals_start(&outcome))
        status = consume(options, spool, destinations, &command);
    else
        status = report(&outcome);
    command_free(&command);
    return status;
}

static enum exit_status work_on(const struct options *options, struct spool *spool)
{
    struct outcome outcome;
    if (options->status)
        return status_print(spool, options->json, &outcome) ? finish_printing() : report(&outcome);

    struct destinations destinations = {0};
    enum exit_status status;
    if (!guards_check_places(options, spool, &destinations, &outcome))
        status = report(&outcome);
    else if (options->dry_run)
        status = preview_print(spool, options->after, options->count, &outcome) ? finish_printing()
                                                                                : report(&outcome);
    else
        status = deliver(options, spool, &destinations);
    free(destinations.archive);
    free(destinations.dead_letter);
    return status;
}

static enum exit_status run_command_line(int argc, char **argv)
{
    struct outcome outcome;
    struct options options;
    if (!inherit_standard_streams(&outcome) || !options_parse(&options, argc, argv, &outcome))
        return report(&outcome);
    if (options.help)
        options_print_help();
    else if (options.version)
        puts("hm-consume " PACKAGE_VERSION);
    if (options.help || options.version)
        return finish_printing();
    if (!guards_check_words(&options, &outcome))
        return report(&outcome);

    message_set_quiet(options.quiet);
    session_init();
    struct spool spool;
    enum exit_status status =
        spool_open(&spool, options.dir, &outcome) ? work_on(&options, &spool) : report(&outcome);
    spool_close(&spool);
    return status;
}

int main(int argc, char **argv)
{
    memory_init();
    return (int)run_command_line(argc, argv);
}
