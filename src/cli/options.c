#include "config.h"

#include "cli/options.h"

#include <getopt.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "cli/values.h"
#include "util/memory.h"
#include "util/text.h"

#define usage(outcome, ...) outcome_fail(outcome, OUTCOME_USAGE, __VA_ARGS__)
#define AT(member) offsetof(struct settings, member)

/* What getopt_long returns for the first long option: past every letter. */
#define FIRST_LONG 256

static const struct spec {
    const char *name;
    char letter;
    enum value_type type;
    size_t offset;
    const char *value_name;
    const char *help;
} specs[] = {
    {"shell", 'c', TEXT, AT(script), "SCRIPT", "run SCRIPT with bash -euo pipefail"},
    {"once", '1', FLAG, AT(once), NULL, "exit when DIR is empty (default: wait for more)"},
    {"count", 0, COUNT, AT(count), "N", "exit after N entries"},
    {"after", 0, BOUND, AT(selection.after), "ID|TIME",
     "start after this id (or TIME, with --keep)"},
    {"before", 0, BOUND, AT(selection.before), "ID|TIME",
     "stop before this id (or TIME, with --keep)"},
    {"dry-run", 'n', FLAG, AT(dry_run), NULL, "list the entries in order, and run nothing"},
    {"no-verify", 0, FLAG, AT(no_verify), NULL, "skip the size and hash check"},

    {"delete", 'd', FLAG, AT(delete), NULL, "move handled entries to the trash (default)"},
    {"no-trash", 0, FLAG, AT(no_trash), NULL, "remove them for good, so --redo cannot help"},
    {"archive", 'a', TEXT, AT(archive), "DEST", "move each handled entry to DEST"},
    {"skip-archived", 0, FLAG, AT(skip_archived), NULL,
     "skip a payload that is in the archive already"},
    {"keep", 'k', FLAG, AT(keep), NULL, "handle each entry once, and leave DIR as it is"},
    {"sync", 0, FLAG, AT(sync), NULL, "flush the disks before each entry leaves DIR"},
    {"no-sync", 0, FLAG, AT(no_sync), NULL, "never flush; a power cut can lose work"},

    {"timeout", 't', DURATION, AT(timeout), "DURATION", "fail a handler that runs longer"},
    {"kill-after", 0, DURATION, AT(kill_after), "DURATION",
     "wait this long from TERM to KILL (default 10s)"},
    {"retries", 'r', RETRIES, AT(retries), "N|forever", "run a failed handler again (default 0)"},
    {"retry-delay", 0, DURATION, AT(retry_delay), "DURATION",
     "wait before a retry; it doubles (default 1s)"},
    {"tempfail-status", 0, STATUSES, AT(tempfail_statuses), "LIST",
     "exit statuses that mean an outage, as 75 does"},
    {"tempfail-retries", 0, RETRIES, AT(tempfail_retries), "N",
     "retry an outage N times; N may be forever"},
    {"dead-letter", 0, TEXT, AT(dead_letter), "DEST", "move a bad entry to DEST and go on"},
    {"dead-letter-limit", 0, COUNT, AT(dead_letter_limit), "N",
     "halt after N dead letters in a row (default 3)"},
    {"capture-stderr", 0, FLAG, AT(capture_stderr), NULL,
     "keep a failed handler's errors for --status"},

    {"batch", 'b', BATCH, AT(batch), "N", "give a handler up to N paths, as xargs does"},
    {"worker", 'w', FLAG, AT(worker), NULL, "keep COMMAND running; see hm-consume-worker(7)"},
    {"jobs", 'j', JOBS, AT(jobs), "N", "run up to N handlers at once"},
    {"ordered", 0, FLAG, AT(ordered), NULL, "with --jobs, keep output and commits in order"},
    {"no-copy", 0, FLAG, AT(no_copy), NULL, "hand out the entry itself, for reading only"},

    {"interval", 'i', DURATION, AT(interval), "DURATION",
     "look at an idle DIR this often (default 1s)"},
    {"poll", 0, FLAG, AT(poll), NULL, "use no filesystem events"},
    {"if-locked", 0, LOCK_CHOICE, AT(if_locked), "fail|skip|wait",
     "what to do if DIR is in use (default fail)"},
    {"status", 0, FLAG, AT(status), NULL, "report on each DIR"},
    {"json", 0, FLAG, AT(json), NULL, "with --status, report in JSON"},
    {"check", 0, OPTIONAL_DURATION, AT(stuck_after), "DURATION",
     "exit 1 if a stream needs a person"},
    {"redo", 0, SINCE, AT(redo), "DURATION|TIME", "move what was handled since then back into DIR"},
    {"requeue", 0, FLAG, AT(requeue), NULL, "move DIR's dead letters back into DIR"},
    {"verbose", 'v', FLAG, AT(verbose), NULL, "print a line per payload on stderr"},
    {"quiet", 'q', FLAG, AT(quiet), NULL, "print errors only"},
    {"help", 'h', FLAG, AT(help), NULL, "print this help"},
    {"version", 'V', FLAG, AT(version), NULL, "print the version"},
};

/* The groups of the manual, each with its first option. */
static const char *const headings[][2] = {
    {"shell", "What to run, and on what"},
    {"delete", "After success"},
    {"timeout", "After failure"},
    {"batch", "Speed"},
    {"interval", "Waiting, reporting and repairing"},
};

static const char *const contradictions[][2] = {
    {"delete", "archive"}, {"keep", "delete"},  {"keep", "archive"},   {"keep", "dead-letter"},
    {"verbose", "quiet"},  {"batch", "worker"}, {"ordered", "worker"}, {"no-trash", "archive"},
    {"no-trash", "keep"},  {"sync", "no-sync"},
};

static const char *const requirements[][2] = {
    {"skip-archived", "archive"},
    {"dead-letter-limit", "dead-letter"},
    {"json", "status"},
};

/* The jobs that run no handler, each with the other options that it takes. */
static const char *const jobs[][6] = {
    {"status", "quiet", "json"},
    {"check", "quiet"},
    {"requeue", "quiet", "dry-run", "dead-letter"},
    {"redo", "quiet", "dry-run", "after", "before", "archive"},
};

struct parser {
    struct settings *settings;
    struct option longs[COUNT_OF(specs) + 1];
    char letters[2 * COUNT_OF(specs) + sizeof "+:"];
    bool given[COUNT_OF(specs)];
};

static void describe_to_getopt(struct parser *parser)
{
    char *letters = stpcpy(parser->letters, "+:");
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        bool has_value = specs[i].type != FLAG;
        int has_arg = specs[i].type == OPTIONAL_DURATION ? optional_argument : required_argument;
        parser->longs[i] = (struct option){.name = specs[i].name,
                                           .has_arg = has_value ? has_arg : no_argument,
                                           .val = FIRST_LONG + (int)i};
        if (specs[i].letter)
            *letters++ = specs[i].letter;
        if (specs[i].letter && has_value)
            *letters++ = ':';
    }
}

static const struct spec *spec_for_code(int code)
{
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        if (code == FIRST_LONG + (int)i || (code && code == specs[i].letter))
            return &specs[i];
    }
    return NULL;
}

/* getopt_long takes any unique prefix, which a new option could later make ambiguous. */
static bool check_spelled_in_full(const char *word, struct outcome *outcome)
{
    const char *name = word + strlen("--");
    int length = (int)strcspn(name, "=");
    const char *longer = NULL;
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        if (strncmp(specs[i].name, name, (size_t)length) != 0)
            continue;
        if (!specs[i].name[length])
            return true;
        longer = longer ? longer : specs[i].name;
    }
    usage(outcome, "unknown option --%.*s", length, name);
    if (longer)
        outcome_append(outcome, "; spell options in full, as in --%s", longer);
    return false;
}

static bool read_option(struct parser *parser, int argc, char **argv, struct outcome *outcome)
{
    if (text_starts_with(argv[optind], "--") && !check_spelled_in_full(argv[optind], outcome))
        return false;
    int code = getopt_long(argc, argv, parser->letters, parser->longs, NULL);
    bool refused = code == '?' || code == ':';
    const struct spec *spec = spec_for_code(refused ? optopt : code);
    if (!spec)
        return usage(outcome, "unknown option -%c", optopt);
    if (refused && spec->value_name)
        return usage(outcome, "--%s needs a value: %s", spec->name, spec->value_name);
    if (refused)
        return usage(outcome, "--%s takes no value", spec->name);

    parser->given[spec - specs] = true;
    parser->settings->check |= spec->offset == AT(stuck_after);
    const char *form = values_store(spec->type, (char *)parser->settings + spec->offset, optarg);
    return !form || usage(outcome, "--%s takes %s, not \"%s\"", spec->name, form, optarg);
}

static bool takes_ids(const struct settings *settings)
{
    return settings->requeue || settings->redo.has_time;
}

static bool read_words(struct parser *parser, int argc, char **argv, struct outcome *outcome)
{
    struct settings *settings = parser->settings;
    while (optind < argc && !settings->command && !settings->help && !settings->version) {
        char *word = argv[optind];
        bool is_fence = strcmp(word, "--") == 0;
        if (word[0] == '-' && word[1] && !is_fence) {
            if (!read_option(parser, argc, argv, outcome))
                return false;
            continue;
        }
        if (is_fence && ++optind == argc)
            break;
        if (settings->status || settings->check || takes_ids(settings)) {
            do
                settings->dirs[settings->dir_count++] = argv[optind++];
            while (is_fence && optind < argc);
        } else if (settings->dir_count > 0) {
            settings->command = argv + optind;
            settings->follows_double_dash = is_fence;
        } else {
            settings->dirs[settings->dir_count++] = argv[optind++];
        }
    }
    return true;
}

static bool was_given(const struct parser *parser, const char *name)
{
    for (size_t i = 0; i < COUNT_OF(specs); i++) {
        if (parser->given[i] && strcmp(specs[i].name, name) == 0)
            return true;
    }
    return false;
}

static bool check_job(const struct parser *parser, const char *const job[6],
                      struct outcome *outcome)
{
    for (size_t i = 0; was_given(parser, job[0]) && i < COUNT_OF(specs); i++) {
        bool is_allowed = !parser->given[i];
        for (size_t j = 0; j < COUNT_OF(*jobs) && job[j]; j++)
            is_allowed |= strcmp(job[j], specs[i].name) == 0;
        if (!is_allowed)
            return usage(outcome, "--%s runs no handler, and takes no --%s", job[0], specs[i].name);
    }
    return true;
}

static bool check_combination(const struct parser *parser, struct outcome *outcome)
{
    for (size_t i = 0; i < COUNT_OF(contradictions); i++) {
        const char *const *pair = contradictions[i];
        if (was_given(parser, pair[0]) && was_given(parser, pair[1]))
            return usage(outcome, "--%s and --%s contradict each other", pair[0], pair[1]);
    }
    for (size_t i = 0; i < COUNT_OF(requirements); i++) {
        const char *const *pair = requirements[i];
        if (was_given(parser, pair[0]) && !was_given(parser, pair[1]))
            return usage(outcome, "--%s needs --%s", pair[0], pair[1]);
    }
    for (size_t i = 0; i < COUNT_OF(jobs); i++) {
        if (!check_job(parser, jobs[i], outcome))
            return false;
    }
    return true;
}

static bool check_operands(const struct settings *settings, struct outcome *outcome)
{
    bool reports = settings->status || settings->check;
    if (settings->dir_count == 0 && !reports)
        return usage(outcome, "DIR is missing");
    for (size_t i = 0; i < settings->dir_count; i++) {
        if (!*settings->dirs[i])
            return usage(outcome, "%s is empty", i > 0 && takes_ids(settings) ? "ID" : "DIR");
    }
    if (settings->redo.has_time && selection_has_times(&settings->selection))
        return usage(outcome, "with --redo, --after and --before take only ids");
    if (settings->command && settings->script)
        return usage(outcome, "-c takes no COMMAND, but \"%s\" follows DIR", settings->command[0]);
    if (!settings->command && !settings->script && !reports && !takes_ids(settings) &&
        !settings->dry_run)
        return usage(outcome, "no handler: give a COMMAND after DIR, or -c SCRIPT");
    return true;
}

bool options_parse(struct settings *settings, int argc, char **argv, struct outcome *outcome)
{
    *settings = (struct settings){.dirs = memory_zeroed((size_t)argc + 1, sizeof(char *)),
                                  .interval = SECOND,
                                  .stuck_after = HOUR,
                                  .tempfail_retries = NOT_GIVEN,
                                  .kill_after = 10 * SECOND,
                                  .retry_delay = SECOND,
                                  .count = UNLIMITED,
                                  .dead_letter_limit = 3,
                                  .jobs = 1};
    struct parser parser = {.settings = settings};
    describe_to_getopt(&parser);
    if (!read_words(&parser, argc, argv, outcome))
        return false;
    settings->once |= settings->keep;
    return settings->help || settings->version ||
           (check_combination(&parser, outcome) && check_operands(settings, outcome));
}

static void print_option(const struct spec *spec)
{
    for (size_t i = 0; i < COUNT_OF(headings); i++) {
        if (strcmp(headings[i][0], spec->name) == 0)
            printf("\n%s:\n", headings[i][1]);
    }
    char usage_text[64];
    snprintf(usage_text, sizeof usage_text,
             spec->type == OPTIONAL_DURATION ? "--%s[=%s]" : "--%s %s", spec->name,
             spec->value_name ? spec->value_name : "");
    if (spec->letter)
        printf("  -%c, %-26s %s\n", spec->letter, usage_text, spec->help);
    else
        printf("      %-26s %s\n", usage_text, spec->help);
}

void options_print_help(void)
{
    puts("Run a command on each payload that hypermass sync leaves in DIR, oldest first.\n"
         "When the command exits 0, the entry moves to a trash. --redo can bring it back\n"
         "from there for up to 7 days. When the command fails, the entry stays and\n"
         "hm-consume halts. The next run starts with that entry.\n"
         "\n"
         "  hm-consume --once ~/hypermass/subscriptions/_254gGE43g ./load.py {}\n"
         "\n"
         "Usage: hm-consume [OPTION]... DIR [OPTION]... [--] COMMAND [ARG]...\n"
         "       hm-consume [OPTION]... DIR -c SCRIPT\n"
         "       hm-consume --status [--json] [DIR]...\n"
         "       hm-consume --check[=DURATION] [DIR]...\n"
         "       hm-consume --redo DURATION|TIME [--dry-run] [-a DEST] DIR [ID]...\n"
         "       hm-consume --requeue [--dry-run] DIR [ID]...\n"
         "\n"
         "The command gets its own copy of the payload on stdin, and the metadata in HM_*\n"
         "variables. The copy's path replaces the braces in an ARG like {}, -OPTION={} or\n"
         "TEXT@{}. In SCRIPT, that path is $1.");
    for (size_t i = 0; i < COUNT_OF(specs); i++)
        print_option(&specs[i]);
    puts("\n"
         "A DURATION is seconds (30, 0.5) or has a unit (250ms, 30s, 5m, 2h, 7d).\n"
         "A TIME is 2026-10-01 or 2026-10-01T14:00, in UTC unless it ends like +02:00.\n"
         "With --keep or --dry-run, DIR may also be the path of a single entry.\n"
         "\n"
         "Exit status:\n"
         "  0  done                         4    system error\n"
         "  1  the handler failed           5    another consumer has DIR\n"
         "  2  usage error                  6    done, but some entry needs a person\n"
         "  3  damaged entry or by-product  126  COMMAND cannot be run; 127 not found\n"
         "\n"
         "The manual, with examples: man hm-consume");
}
