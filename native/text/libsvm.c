#include "libsvm.h"

#include "decimal.h"

enum { BLANK = 1, ENDS_ROW = 2 };
static const unsigned char KINDS[256] = {
    [' '] = BLANK, ['\t'] = BLANK, ['\v'] = BLANK, ['\f'] = BLANK, ['\n'] = ENDS_ROW, ['\r'] = ENDS_ROW, ['#'] = ENDS_ROW,
};

static inline int kind(const char *text) { return KINDS[(unsigned char)*text]; }
static inline int ends_field(const char *text) { return text && kind(text); }

static inline const char *skip_blanks(const char *text)
{
    while (kind(text) == BLANK) text++;
    return text;
}

static inline const char *next_line(const char *text)
{
    while (*text != '\n' && *text != '\r') text++;
    return text + 1 + (text[0] == '\r' && text[1] == '\n');
}

/* Reads an integer whose size is below 2^63 - 1. Returns its end, or NULL if there is none. */
static inline const char *read_integer(const char *text, int64_t *integer)
{
    uint64_t size = 0;
    const char *first = is_digit(*text) ? text : text + (*text == '-' || *text == '+');
    const char *last = read_digits(first, &size);
    if (last == first) return NULL;
    while (last - first > SAFE_DIGITS && *first == '0') first++;
    if (last - first > SAFE_DIGITS || size >= INT64_MAX) return NULL;
    *integer = *text == '-' ? -(int64_t)size : (int64_t)size;
    return last;
}

/* Shell's sort: in place, and quick on rows that are short or nearly in order. */
static void sort_entries(int64_t size, int64_t *indices, double *values)
{
    for (int64_t gap = size; gap > 1;) {
        gap = gap < 12 ? 1 : gap * 4 / 11 | 1;
        for (int64_t next = gap; next < size; next++) {
            const int64_t index = indices[next];
            const double value = values[next];
            int64_t k = next;
            for (; k >= gap && indices[k - gap] > index; k -= gap)
                indices[k] = indices[k - gap], values[k] = values[k - gap];
            indices[k] = index, values[k] = value;
        }
    }
}

static tw_fault check_entries(int64_t size, int64_t *indices, double *values, int is_rising, int64_t low, int64_t high,
                              tw_findings *found)
{
    if (size == 0) return TW_PARSED;
    if (!is_rising) {
        sort_entries(size, indices, values);
        for (int64_t k = 1; k < size; k++)
            if ((found->index = indices[k]) == indices[k - 1]) return TW_REPEATED_INDEX;
    }
    if ((found->index = indices[0]) < low) return TW_LOW_INDEX;
    if ((found->index = indices[size - 1]) > high) return TW_HIGH_INDEX;
    if (indices[0] < found->lowest) found->lowest = indices[0];
    if (indices[size - 1] > found->highest) found->highest = indices[size - 1];
    return TW_PARSED;
}

/* Adds the row at *cursor, and moves that to the end of the row or to the field at fault. */
static inline tw_fault parse_row(const char **cursor, int64_t low, int64_t high, tw_rows *rows, tw_findings *found)
{
#define FAIL(fault) return *cursor = field, fault
    const int64_t row = rows->count, start = rows->starts[row];
    const char *field = *cursor, *text = read_real(field, rows->labels + row);
    if (!ends_field(text)) FAIL(TW_BAD_LABEL);

    field = skip_blanks(text);
    if ((text = read_word(field, "qid")) && *text == ':') {
        int64_t qid;
        if (!ends_field(text = read_integer(text + 1, &qid))) FAIL(TW_BAD_QID);
        if (rows->qids) rows->qids[row] = qid;
        field = skip_blanks(text);
    } else if (rows->qids) {
        FAIL(TW_NO_QID);
    }

    int64_t *indices = rows->indices + start, size = 0, index, previous = INT64_MIN;
    double *values = rows->values + start;
    int is_rising = 1;
    for (; kind(field) != ENDS_ROW; field = skip_blanks(text + (*text == ' '))) {
        if (!(text = read_integer(field, &index)) || *text++ != ':') FAIL(TW_BAD_PAIR);
        if (is_digit(*text) && kind(text + 1)) values[size] = *text++ - '0'; /* most counts and flags */
        else if (!ends_field(text = read_real(text, values + size))) FAIL(TW_BAD_VALUE);
        is_rising &= index > previous;
        indices[size++] = previous = index;
    }
    rows->starts[++rows->count] = start + size;
    *cursor = field;
    return check_entries(size, indices, values, is_rising, low, high, found);
#undef FAIL
}

void tw_measure_libsvm(const char *text, int64_t size, int64_t *rows, int64_t *entries)
{
    enum { RUN = 240 }; /* counts that fit in a byte vectorise best */
    *rows = *entries = 0;
    for (; size > 0; text += RUN, size -= RUN) {
        unsigned char ends = 0, colons = 0;
        for (int k = 0; k < (size < RUN ? size : RUN); k++) {
            ends += (text[k] == '\n') | (text[k] == '\r');
            colons += text[k] == ':';
        }
        *rows += ends, *entries += colons;
    }
}

tw_fault tw_parse_libsvm(const char *text, int64_t size, int64_t low, int64_t high, tw_rows *rows, tw_findings *found)
{
    *found = (tw_findings){.lowest = INT64_MAX, .highest = -1};
    rows->count = rows->starts[0] = 0;
    for (const char *cursor = text; cursor < text + size; cursor = next_line(cursor), found->lines++) {
        if (memcmp(cursor, "\xef\xbb\xbf", 3) == 0) cursor += 3; /* on any line, since files get joined */
        found->line = cursor - text;
        cursor = skip_blanks(cursor);
        const tw_fault fault = kind(cursor) == ENDS_ROW ? TW_PARSED : parse_row(&cursor, low, high, rows, found);
        found->field = cursor - text;
        if (fault) return fault;
    }
    return TW_PARSED;
}

int64_t tw_format_libsvm(const tw_rows *rows, int base, char *text)
{
    char *out = text;
    for (int64_t row = 0; row < rows->count; row++) {
        out = write_real(out, rows->labels[row]);
        if (rows->qids) {
            const int64_t qid = rows->qids[row];
            memcpy(out, " qid:-", 6);
            out = write_digits(out + 5 + (qid < 0), qid < 0 ? 0 - (uint64_t)qid : (uint64_t)qid);
        }
        for (int64_t k = rows->starts[row]; k < rows->starts[row + 1]; k++) {
            *out++ = ' ';
            out = write_digits(out, (uint64_t)rows->indices[k] + (uint64_t)base);
            *out++ = ':';
            out = write_real(out, rows->values[k]);
        }
        *out++ = '\n';
    }
    return out - text;
}
