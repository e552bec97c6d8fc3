#include "config.h"

#include "loop/phase.h"

#include "util/message.h"

/* A shorter wait for stdout's reader is part of the work. */
#define NOTICEABLE_WAIT (100 * MILLISECOND)

static bool needs_reader(const struct run *run, const struct batch *batch)
{
    return batch->state == BATCH_AWAITING_READER ||
           (batch->state == BATCH_WRITING && !run->output.is_file);
}

static bool waits_for_reader(struct run *run, const struct batch *batch)
{
    if (!needs_reader(run, batch))
        return false;
    if (clock_now() >= batch->since + NOTICEABLE_WAIT)
        return true;
    waitset_until(&run->waitset, batch->since + NOTICEABLE_WAIT);
    return false;
}

void phase_publish(struct run *run, bool is_taking_over)
{
    bool waits = is_taking_over || run->lock_wait.is_long || message_is_backed_up();
    struct retry retry = {0};
    for (const struct batch *batch = run->window.first; batch; batch = batch->next) {
        waits |= waits_for_reader(run, batch);
        if (batch->retry_at && (!retry.attempt || batch->retry_time < retry.time))
            retry = (struct retry){.attempt = batch->attempt, .time = batch->retry_time};
    }
    enum phase phase =
        run->window.length + run->arrivals.waiting.length > 0 ? PHASE_WORKING : PHASE_IDLE;
    if (run->stopping)
        phase = PHASE_STOPPING;
    else if (waits)
        phase = PHASE_WAITING;
    else if (retry.attempt)
        phase = PHASE_RETRYING;
    activity_set_phase(&run->activity, phase, retry);
    waitset_until(&run->waitset, activity_save(&run->activity));
}

void phase_say_what_we_wait_for(const struct run *run)
{
    const struct batch *batch = run->window.first;
    while (batch && !batch_is_past_start(batch))
        batch = batch->next;
    if (batch) {
        message_note("waiting for %s%s%s; a second signal stops that and keeps the entry",
                     batch_label(batch).text, batch->next ? " and others" : "",
                     needs_reader(run, batch) ? " to be read from standard output" : " to finish");
        return;
    }
    for (const struct handler *handler = run->handlers; handler != run->handlers_end; handler++) {
        if (handler->state == HANDLER_DRAINING) {
            message_note("waiting for a worker to exit; a second signal stops it");
            return;
        }
    }
}
