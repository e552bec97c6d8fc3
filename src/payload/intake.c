#include "config.h"

#include "payload/intake.h"

#include <string.h>

#include "util/message.h"

void intake_init(struct intake *intake, const struct place *home, bool should_verify)
{
    *intake = (struct intake){.home = home, .should_verify = should_verify, .reopen_at = NEVER};
}

void intake_free(struct intake *intake)
{
    payload_close(intake->payload);
    verify_free(&intake->verify);
}

static bool holds(const struct intake *intake, const char *name)
{
    return intake->payload && strcmp(intake->payload->name, name) == 0;
}

static void begin(struct intake *intake, const char *name)
{
    payload_close(intake->payload);
    intake->payload = payload_open(intake->home, name, &intake->outcome);
    intake->early = intake->verify.pending = intake->verify.unchecked = false;
    intake->reopen_at = NEVER;
    if (intake->outcome.kind == OUTCOME_OK && intake->should_verify)
        verify_start(&intake->verify, intake->payload, &intake->outcome);
}

void intake_ahead(struct intake *intake, const char *name, struct waitset *waitset)
{
    if (!holds(intake, name)) {
        begin(intake, name);
        if (intake->verify.pending && !intake->payload->settled)
            intake->reopen_at = clock_now() + PAYLOAD_SETTLING_TIME;
    } else if (clock_now() >= intake->reopen_at) {
        begin(intake, name);
    }
    intake->early = true;
    waitset_until(waitset, intake->reopen_at);
    if (!intake->payload->settled)
        return;
    verify_step(&intake->verify, intake->payload, &intake->outcome);
    if (intake->verify.pending)
        waitset_hurry(waitset);
}

static bool still_holds(const struct intake *intake, const char *name)
{
    if (!holds(intake, name))
        return false;
    if (intake->early && (intake->outcome.kind != OUTCOME_OK || !intake->payload->settled))
        return false;
    return intake->verify.pending || payload_is_untouched(intake->payload);
}

static void warn_of_doubts(const struct intake *intake)
{
    const struct payload *payload = intake->payload;
    const char *algorithm = payload->metadata.hash_algorithm;
    if (intake->verify.unchecked)
        message_warn("%s: unknown hash algorithm \"%.100s\"; delivering the payload unchecked",
                     payload->name, algorithm ? algorithm : "");
    bool meant_empty = payload->metadata.has_bytes_count && payload->metadata.bytes_count == 0;
    if (payload->file_status.st_size == 0 && !meant_empty)
        message_warn("%s: the payload is empty, which a power cut can cause; delivering it",
                     payload->name);
}

struct payload *intake_take(struct intake *intake, const char *name, struct outcome *outcome)
{
    if (!still_holds(intake, name))
        begin(intake, name);
    if (intake->verify.pending) {
        /* After a hash, the next call checks that neither the entry nor the order has changed. */
        verify_step(&intake->verify, intake->payload, &intake->outcome);
        return NULL;
    }

    if (intake->outcome.kind == OUTCOME_OK) {
        outcome_clear(outcome);
        warn_of_doubts(intake);
    } else {
        *outcome = intake->outcome;
    }
    struct payload *payload = intake->payload;
    intake->payload = NULL;
    return payload;
}
