/*
 * Gives the payload in a folder the name that it would have as a file, by a hard link beside it.
 * Every folder calls its payload the same, so without this `cp {} out/` would keep only the last.
 *
 * The link exists only for an attempt. The folder's time is put back after each change, since it is
 * the time of publication.
 */
#ifndef HM_PAYLOAD_LINK_H
#define HM_PAYLOAD_LINK_H

#include "fs/volume.h"
#include "payload/payload.h"

/* Makes a link that a killed run has left our own. Only the holder of DIR's lock may do that. */
void link_adopt(struct payload *payload);

/* It is no failure if none can be made here. */
bool link_make(struct payload *payload, enum volume volume, struct outcome *outcome);

/* Removes ours, if there is one. A file that has taken its place stays. */
bool link_remove(struct payload *payload, struct outcome *outcome);

/* The path that a handler is given. */
const char *link_path(const struct payload *payload);

#endif
