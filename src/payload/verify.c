#include "config.h"

#include "payload/verify.h"

#include <inttypes.h>
#include <openssl/err.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "fs/io.h"
#include "util/memory.h"

#define CHUNKS_PER_STEP 4
#define BASE64_SIZE ((EVP_MAX_MD_SIZE + 2) / 3 * 4 + 1)

static bool crypto_failed(const struct payload *payload, struct outcome *outcome)
{
    const char *cause = ERR_reason_error_string(ERR_get_error());
    return outcome_fail(outcome, OUTCOME_SYSTEM, "libcrypto cannot hash %s: %s", payload->path,
                        cause ? cause : "no cause given");
}

/* A fetch costs more than hashing a small payload, and a stream keeps to one algorithm. */
static void choose_algorithm(struct verify *verify, const char *name)
{
    if (verify->algorithm_name && strcmp(verify->algorithm_name, name) == 0)
        return;
    EVP_MD_free(verify->algorithm);
    free(verify->algorithm_name);
    ERR_clear_error();
    verify->algorithm = EVP_MD_fetch(NULL, name, NULL);
    verify->algorithm_name = memory_string(name);
}

static bool start_hash(struct verify *verify, const struct payload *payload,
                       struct outcome *outcome)
{
    const char *name = payload->metadata.hash_algorithm ? payload->metadata.hash_algorithm : "";
    choose_algorithm(verify, name);
    if (!verify->algorithm) {
        verify->unchecked = true;
        /* Every libcrypto has this one. A broken set-up must not turn the check off. */
        return strcasecmp(name, "sha256") == 0 && crypto_failed(payload, outcome);
    }
    if (!verify->context) {
        verify->context = memory_check(EVP_MD_CTX_new());
        verify->buffer = memory_aligned(IO_CHUNK);
    }
    return EVP_DigestInit_ex(verify->context, verify->algorithm, NULL) ||
           crypto_failed(payload, outcome);
}

void verify_start(struct verify *verify, const struct payload *payload, struct outcome *outcome)
{
    const struct metadata *metadata = &payload->metadata;
    int64_t size = payload->file_status.st_size;
    verify->pending = verify->unchecked = false;
    verify->offset = 0;
    if (metadata->has_bytes_count && metadata->bytes_count != size)
        outcome_fail(outcome, OUTCOME_MISMATCH,
                     "size mismatch: %s has %" PRId64 " bytes, but " METADATA_FILE " says %" PRId64,
                     payload->file, size, metadata->bytes_count);
    else if (metadata->hash)
        verify->pending = start_hash(verify, payload, outcome);
}

static bool compare_hash(struct verify *verify, const struct payload *payload,
                         struct outcome *outcome)
{
    unsigned char digest[EVP_MAX_MD_SIZE];
    unsigned int length;
    char found[BASE64_SIZE];
    if (!EVP_DigestFinal_ex(verify->context, digest, &length))
        return crypto_failed(payload, outcome);
    EVP_EncodeBlock((unsigned char *)found, digest, (int)length);
    return strcmp(found, payload->metadata.hash) == 0 ||
           outcome_fail(outcome, OUTCOME_MISMATCH,
                        "hash mismatch: the %s of %s is %s, but " METADATA_FILE " says %.200s",
                        verify->algorithm_name, payload->file, found, payload->metadata.hash);
}

/* Returns whether more remains. */
static bool hash_chunk(struct verify *verify, const struct payload *payload,
                       struct outcome *outcome)
{
    ssize_t got = io_read_at(payload->fd, verify->buffer, IO_CHUNK, verify->offset);
    if (got < 0)
        return outcome_errno(outcome, "cannot read %s", payload->path);
    if (!EVP_DigestUpdate(verify->context, verify->buffer, (size_t)got))
        return crypto_failed(payload, outcome);
    verify->offset += got;
    if ((size_t)got == IO_CHUNK)
        return true;
    compare_hash(verify, payload, outcome);
    return false;
}

void verify_step(struct verify *verify, const struct payload *payload, struct outcome *outcome)
{
    for (int i = 0; i < CHUNKS_PER_STEP && verify->pending; i++)
        verify->pending = hash_chunk(verify, payload, outcome);
}

void verify_free(struct verify *verify)
{
    EVP_MD_CTX_free(verify->context);
    EVP_MD_free(verify->algorithm);
    free(verify->algorithm_name);
    free(verify->buffer);
}
