/*
 * Checks a payload's size and hash against its metadata, a few milliseconds at a time.
 *
 * Call verify_start, then verify_step until it is no longer pending. A failure ends the check and
 * sets the outcome, and a success is noted in payload->hash_check. One zeroed struct serves payload
 * after payload, and starts libcrypto only when the first hash is met.
 */
#ifndef HM_PAYLOAD_VERIFY_H
#define HM_PAYLOAD_VERIFY_H

#include <openssl/evp.h>

#include "payload/payload.h"

#define VERIFY_DIGEST_SIZE ((EVP_MAX_MD_SIZE + 2) / 3 * 4 + 1)

struct verify {
    bool pending;
    bool checks_metadata; /* the hash must be the one in metadata.json */
    bool keeps_digest;    /* the hash goes to payload->digest */
    off_t offset;
    EVP_MD_CTX *context;
    unsigned char *buffer;
};

void verify_start(struct verify *verify, struct payload *payload, struct outcome *outcome);
void verify_step(struct verify *verify, struct payload *payload, struct outcome *outcome);

/* Has the last verify_step fill in payload->digest. Starts a hash, unless verify_start has. */
void verify_keep_digest(struct verify *verify, struct payload *payload, struct outcome *outcome);

/*
 * Hashes a payload that has a digest once more, which can take long, and fails with OUTCOME_CHANGED
 * if the two differ. A payload without a digest passes at once.
 */
bool verify_same_bytes(struct payload *payload, struct outcome *outcome);

/* Runs the whole check at once, which can take long. A failure of any kind sets the outcome. */
bool verify_whole(struct payload *payload, struct outcome *outcome);

/* The payload's SHA-256 in base64, whatever its metadata says. This too can take long. */
bool verify_digest(const struct payload *payload, char digest[VERIFY_DIGEST_SIZE],
                   struct outcome *outcome);

void verify_free(struct verify *verify);

#endif
