/* --status --json: a survey as one line. Fields may be added, but none may change its meaning. */
#ifndef HM_REPORT_JSON_H
#define HM_REPORT_JSON_H

#include "report/survey.h"

void json_print(const struct survey *survey);

#endif
