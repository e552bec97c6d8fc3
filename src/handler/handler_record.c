#include "config.h"

#include "handler/handler_record.h"

#include "fs/record.h"
#include "util/memory.h"
#include "util/text.h"
#include "util/units.h"

_Static_assert(sizeof(struct handler_record) + 3 * RECORD_NUMBER_ROOM <= RECORD_ROOM, "it fits");

bool handler_record_write(struct record_slot slot, const struct handler_record *record)
{
    struct short_text leader = units_count(record->session.leader);
    struct short_text born_by = units_count(record->session.born_by);
    struct short_text since = units_count(record->since);
    const char *fields[] = {leader.text, born_by.text, record->session.pid_scope, record->id,
                            since.text};
    return record_write(slot.fd, slot.index, fields, record->session.leader ? COUNT_OF(fields) : 0);
}

bool handler_record_read(struct record_slot slot, struct handler_record *record, bool *is_garbled,
                         struct outcome *outcome)
{
    struct record stored;
    if (!record_read(slot.fd, slot.index, 5, &stored))
        return outcome_errno(outcome, "cannot read %s", slot.path);
    *is_garbled |= stored.is_garbled;
    record->session.leader = (pid_t)record_number(stored.fields[0], INT32_MAX);
    record->session.born_by = record_number(stored.fields[1], INT64_MAX);
    text_copy(record->session.pid_scope, sizeof record->session.pid_scope, stored.fields[2]);
    text_copy(record->id, sizeof record->id, stored.fields[3]);
    record->since = record_number(stored.fields[4], INT64_MAX);
    return true;
}

bool handler_record_is_live(const struct handler_record *record)
{
    return (session_can_tell_reuse() || clock_wall() - record->since < HANDLER_RECORD_DOUBT) &&
           session_is_alive(&record->session);
}
