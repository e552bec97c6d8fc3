/*
 * Checks a payload's size and hash against its metadata, a few milliseconds at a time.
 *
 * Call verify_start, then verify_step until it is no longer pending. A failure ends the check and
 * sets the outcome. One zeroed struct serves payload after payload, and starts libcrypto only when
 * the first hash is met.
 */
#ifndef HM_PAYLOAD_VERIFY_H
#define HM_PAYLOAD_VERIFY_H

#include <openssl/evp.h>

#include "payload/payload.h"

struct verify {
    bool pending;
    bool unchecked; /* there is a hash, but libcrypto lacks its algorithm */
    off_t offset;
    char *algorithm_name;
    EVP_MD *algorithm;
    EVP_MD_CTX *context;
    unsigned char *buffer;
};

void verify_start(struct verify *verify, const struct payload *payload, struct outcome *outcome);
void verify_step(struct verify *verify, const struct payload *payload, struct outcome *outcome);
void verify_free(struct verify *verify);

#endif
