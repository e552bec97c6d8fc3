/* --status for several DIRs: a row each in 80 columns, marked if the stream needs a person. */
#ifndef HM_REPORT_TABLE_H
#define HM_REPORT_TABLE_H

#include "report/survey.h"

void table_print(const struct survey *surveys, size_t count, bool only_marked);

#endif
