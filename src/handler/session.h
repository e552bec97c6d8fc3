/*
 * Finds and signals a handler with everything that it started, also from a later run.
 *
 * A handler leads its own session and process group, so its pid names both. With Linux's /proc we
 * see the whole session, skip zombies and are not fooled by a reused pid or a reboot. Without it we
 * see only the process group, and one that we cannot be sure of counts as still running.
 */
#ifndef HM_HANDLER_SESSION_H
#define HM_HANDLER_SESSION_H

#include <stdbool.h>
#include <sys/types.h>

#include "fs/dir.h"
#include "util/clock.h"

#define PID_SCOPE_SIZE 96
#define BOOT_ID_SIZE 37

struct session {
    pid_t leader;
    nanos born_by;                  /* an uptime at which the leader already existed */
    char pid_scope[PID_SCOPE_SIZE]; /* the boot and pid namespace in which that pid is valid */
};

/* Call once, before the rest. */
void session_init(void);

/* Returns letters, digits and dashes that name this boot, or "" if the system does not tell. */
const char *session_boot_id(void);

/* One listing of /proc serves all sessions. Call this on each pass, to have it listed anew. */
void session_forget_processes(void);

/* Describes a leader that exists now. Makes no call that is unsafe after vfork. */
void session_describe(struct session *session, pid_t leader);

bool session_is_alive(const struct session *session);
bool session_can_tell_reuse(void);

/* Best effort: a member may be gone already, or belong to another user. */
void session_signal(const struct session *session, int number);

/* What is stored of each handler, for --status and for the next run after a kill. */
struct handler_record {
    struct session session; /* a leader of 0 means no process */
    char id[NAME_SIZE];     /* of its first payload, or "" for an idle worker */
    nanos since;
};

/* One record of a file. */
struct record_slot {
    int fd;
    size_t index;
    const char *path; /* for messages */
};

/* Safe after vfork, and so fails with errno only. */
bool handler_record_write(struct record_slot slot, const struct handler_record *record);

bool handler_record_read(struct record_slot slot, struct handler_record *record, bool *is_garbled,
                         struct outcome *outcome);

/*
 * Returns true if that handler, or anything that it started, is still at work. Where a reused pid
 * cannot be told from the handler's, a record counts for no longer than HANDLER_RECORD_DOUBT.
 */
bool handler_record_is_live(const struct handler_record *record);

#define HANDLER_RECORD_DOUBT HOUR

#endif
