/* LIBSVM text to rows and back. A line is `label [qid:integer] index:value ... [# comment]`. */
#ifndef TALWEG_LIBSVM_H
#define TALWEG_LIBSVM_H

#include <stdint.h>

enum {
    TW_TEXT_PADDING = 8, /* readable bytes that must follow a text */
    TW_FIELD_BYTES = 56, /* enough to write one entry, or a row's label, qid and line end */
};

/* Row k holds the entries starts[k] to starts[k + 1]. `qids` is NULL if they are not wanted. */
typedef struct {
    int64_t count;
    double *labels;
    int64_t *qids, *starts, *indices;
    double *values;
} tw_rows;

typedef enum {
    TW_PARSED,
    TW_BAD_LABEL,
    TW_BAD_QID,
    TW_NO_QID,
    TW_BAD_PAIR,
    TW_BAD_VALUE,
    TW_REPEATED_INDEX,
    TW_LOW_INDEX,
    TW_HIGH_INDEX,
} tw_fault;

typedef struct {
    int64_t lowest, highest; /* of the indices; lowest > highest if there are none */
    int64_t lines;           /* that were read without a fault */
    int64_t line, field;     /* the offsets of the faulty line and field */
    int64_t index;           /* the one at fault */
} tw_findings;

/* Upper bounds on the rows and entries of a text. */
void tw_measure_libsvm(const char *text, int64_t size, int64_t *rows, int64_t *entries);

/* Fills rows of that capacity, each sorted by index. The text must end in '\n', and its indices lie in [low, high]. */
tw_fault tw_parse_libsvm(const char *text, int64_t size, int64_t low, int64_t high, tw_rows *rows, tw_findings *found);

/* Adds `base` to each index, none of which is negative. Returns the number of bytes written. */
int64_t tw_format_libsvm(const tw_rows *rows, int base, char *text);

#endif
