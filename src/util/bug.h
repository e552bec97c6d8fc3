/*
 * Checks for states that the code is meant to make impossible. They are always on. Aborting is the
 * safe answer to such a state, because a kill at any instant loses nothing.
 */
#ifndef HM_UTIL_BUG_H
#define HM_UTIL_BUG_H

#include <stdio.h>
#include <stdlib.h>

#define BUG(text)                                                                                  \
    (fprintf(stderr, PACKAGE ": BUG at %s:%d: %s\n", __FILE__, __LINE__, text), abort())
#define ASSERT(condition) ((condition) ? (void)0 : BUG(#condition))

#endif
