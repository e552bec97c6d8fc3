#include "config.h"

#include "payload/verify.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "util/fd.h"
#include "util/memory.h"

#define CHUNKS_PER_STEP 4

static bool crypto_failed(const struct payload *payload, struct outcome *outcome)
{
    const char *cause = ERR_reason_error_string(ERR_get_error());
    return outcome_fail(outcome, OUTCOME_SYSTEM, "libcrypto cannot hash %s: %s", payload->path,
                        cause ? cause : "no cause given");
}

/* Returns false if libcrypto cannot do that algorithm. */
static bool start_hash(struct verify *verify, const char *name)
{
    if (!verify->context)
        *verify = (struct verify){.context = memory_check(EVP_MD_CTX_new()),
                                  .buffer = memory_aligned(FD_CHUNK)};
    ERR_clear_error();
    const EVP_MD *algorithm = EVP_get_digestbyname(name);
    verify->offset = 0;
    verify->checks_metadata = false;
    verify->keeps_digest = false;
    verify->pending = algorithm && EVP_DigestInit_ex(verify->context, algorithm, NULL);
    return verify->pending;
}

void verify_start(struct verify *verify, struct payload *payload, struct outcome *outcome)
{
    const struct metadata *metadata = &payload->metadata;
    int64_t size = payload->file_status.st_size;
    verify->pending = false;
    if (metadata->has_bytes_count && metadata->bytes_count != size) {
        outcome_fail(outcome, OUTCOME_MISMATCH,
                     "size mismatch: %s has %" PRId64 " bytes, but " METADATA_FILE " says %" PRId64,
                     payload->file, size, metadata->bytes_count);
    } else if (size == 0 && !metadata->has_bytes_count) {
        outcome_fail(outcome, OUTCOME_MISMATCH,
                     "the payload is empty. Hypermass publishes no empty payloads, but a power cut "
                     "can empty a new file");
    } else if (metadata->hash) {
        const char *name = metadata->hash_algorithm ? metadata->hash_algorithm : "";
        verify->checks_metadata = start_hash(verify, name);
        if (verify->checks_metadata)
            return;
        /* Every libcrypto has SHA-256. A broken set-up must not turn the check off. */
        if (strcasecmp(name, "sha256") == 0)
            crypto_failed(payload, outcome);
        else
            payload->hash_check = HASH_ALGORITHM_UNKNOWN;
    }
}

void verify_keep_digest(struct verify *verify, struct payload *payload, struct outcome *outcome)
{
    if (!verify->pending && !start_hash(verify, "sha256"))
        crypto_failed(payload, outcome);
    verify->keeps_digest = true;
}

/* At the end of the file it clears `pending`, and fills in the digest. */
static bool hash_chunk(struct verify *verify, const struct payload *payload,
                       char digest[VERIFY_DIGEST_SIZE], struct outcome *outcome)
{
    unsigned char bytes[EVP_MAX_MD_SIZE];
    unsigned int length;
    ssize_t got = fd_read_at(payload->fd, verify->buffer, FD_CHUNK, verify->offset);
    verify->pending = false;
    if (got < 0)
        return outcome_errno(outcome, "cannot read %s", payload->path);
    if (!EVP_DigestUpdate(verify->context, verify->buffer, (size_t)got))
        return crypto_failed(payload, outcome);
    verify->offset += got;
    verify->pending = (size_t)got == FD_CHUNK;
    if (verify->pending)
        return true;
    if (!EVP_DigestFinal_ex(verify->context, bytes, &length))
        return crypto_failed(payload, outcome);
    EVP_EncodeBlock((unsigned char *)digest, bytes, (int)length);
    return true;
}

static void conclude(const struct verify *verify, struct payload *payload, const char *found,
                     struct outcome *outcome)
{
    const struct metadata *metadata = &payload->metadata;
    if (verify->checks_metadata && strcmp(found, metadata->hash) != 0) {
        outcome_fail(outcome, OUTCOME_MISMATCH,
                     "hash mismatch: the %s of %s is %s, but " METADATA_FILE " says %.200s",
                     metadata->hash_algorithm, payload->file, found, metadata->hash);
        return;
    }
    if (verify->checks_metadata)
        payload->hash_check = HASH_MATCHES;
    if (verify->keeps_digest) {
        payload->digest = memory_string(found);
        payload->digest_algorithm = verify->checks_metadata ? metadata->hash_algorithm : "sha256";
    }
}

void verify_step(struct verify *verify, struct payload *payload, struct outcome *outcome)
{
    char found[VERIFY_DIGEST_SIZE] = "";
    for (int i = 0; i < CHUNKS_PER_STEP && verify->pending; i++)
        (void)hash_chunk(verify, payload, found, outcome);
    if (*found)
        conclude(verify, payload, found, outcome);
}

bool verify_whole(struct payload *payload, struct outcome *outcome)
{
    struct verify verify = {0};
    outcome_clear(outcome);
    verify_start(&verify, payload, outcome);
    while (verify.pending)
        verify_step(&verify, payload, outcome);
    verify_free(&verify);
    return outcome->kind == OUTCOME_OK;
}

static bool hash_whole(const struct payload *payload, const char *algorithm,
                       char digest[VERIFY_DIGEST_SIZE], struct outcome *outcome)
{
    struct verify verify = {0};
    bool ok = start_hash(&verify, algorithm) || crypto_failed(payload, outcome);
    while (verify.pending)
        ok = hash_chunk(&verify, payload, digest, outcome);
    verify_free(&verify);
    return ok;
}

bool verify_digest(const struct payload *payload, char digest[VERIFY_DIGEST_SIZE],
                   struct outcome *outcome)
{
    return hash_whole(payload, "sha256", digest, outcome);
}

bool verify_same_bytes(struct payload *payload, struct outcome *outcome)
{
    if (!payload->digest)
        return true;
    if (!payload_reopen_file(payload, outcome))
        return false;
    char now[VERIFY_DIGEST_SIZE];
    if (!hash_whole(payload, payload->digest_algorithm, now, outcome))
        return false;
    if (strcmp(now, payload->digest) != 0)
        return outcome_fail(outcome, OUTCOME_CHANGED, "the payload changed while its handler ran");
    return true;
}

void verify_free(struct verify *verify)
{
    EVP_MD_CTX_free(verify->context);
    free(verify->buffer);
}
