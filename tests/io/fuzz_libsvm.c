/* Fuzzes the LIBSVM parser and writer. From the root of the repository, for 60 seconds with seed 1:

   cc -g -O1 -fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all tests/io/fuzz_libsvm.c \
      native/text/libsvm.c -lm -o build/fuzz && build/fuzz 60 1

   Every buffer has exactly the promised size. What parses must survive a round trip, and numbers must match strtod. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "../../native/text/libsvm.h"

static char input[1 << 16];
static int64_t size;
static uint64_t state;

#define CHECK(claim) \
    if (!(claim)) fprintf(stderr, "%s fails on:\n%.*s\n", #claim, (int)size, input), abort()
#define APPEND(...) (size += sprintf(input + size, __VA_ARGS__))

static uint64_t draw(void) { return state ^= state << 13, state ^= state >> 7, state ^= state << 17; }
static int below(int64_t bound) { return (int)(draw() % (uint64_t)bound); }
static int same(double a, double b) { return memcmp(&a, &b, sizeof a) == 0 || (isnan(a) && isnan(b)); }

static void append_digits(int most)
{
    for (int count = 1 + below(most), zeros = below(3); count--;) input[size++] = zeros ? '0' + below(10) : "0009"[below(4)];
}

static void append_number(void)
{
    double any;
    const uint64_t bits = draw();
    memcpy(&any, &bits, sizeof any);
    const double usual = ldexp((double)(bits >> 11), below(160) - 140);
    switch (below(8)) {
    case 0: APPEND("%d", below(12)); break;
    case 1: APPEND("%.*g", 1 + below(20), any); break;
    case 2: APPEND("%.*g", 1 + below(20), usual); break;
    case 3: APPEND("%.*Le", below(2) ? 18 : below(900), ((long double)usual + nextafter(usual, 0)) / 2); break; /* ties */
    default:
        if (below(3) == 0) input[size++] = "+-"[below(2)];
        append_digits(below(4) ? 3 : 24);
        if (below(4)) input[size++] = '.', append_digits(below(50) ? 20 : 900);
        if (below(3) == 0) APPEND("%c%+d", "eE"[below(2)], below(2) ? below(60) - 30 : below(800) - 400);
    }
}

static void append_lines(void)
{
    static const char *const ENDS[] = {"\n", "\r\n", "\r", " \n", "\n\n", " # 1:2\n", "#\n", "\n\xef\xbb\xbf"};
    for (int lines = 1 + below(3); lines--; APPEND("%s", ENDS[below(8)])) {
        append_number();
        if (below(2)) APPEND(" qid:%lld", (long long)draw() >> below(64));
        for (int entries = below(below(8) ? 4 : 16); entries--; append_number())
            APPEND("%c%llu:", " \t"[below(2)], (unsigned long long)draw() >> (1 + below(60)));
    }
}

static void damage(void)
{
    static const char LIKELY[] = ":::  \n\r\t#.eE+-019naifqd,\xef";
    const int at = below(size), from = below(size), length = below(size - (at > from ? at : from));
    switch (below(4)) {
    case 0: input[at] = (char)draw(); break;
    case 1: input[at] = LIKELY[below(sizeof LIKELY)]; break;
    case 2: memmove(input + at, input + from, (size_t)length); break;
    default: size = at + 1;
    }
}

static tw_fault parse(const char *source, int64_t length, int wants_qids, tw_rows *rows)
{
    int64_t count, entries;
    tw_findings found;
    char *text = malloc((size_t)length + TW_TEXT_PADDING);
    memcpy(text, source, (size_t)length);
    memset(text + length, "7\n:"[below(3)], TW_TEXT_PADDING);
    tw_measure_libsvm(text, length, &count, &entries);
    *rows = (tw_rows){0, malloc(8 * count), wants_qids ? malloc(8 * count) : NULL, malloc(8 * count + 8),
                      malloc(8 * entries), malloc(8 * entries)};
    const tw_fault fault = tw_parse_libsvm(text, length, 0, INT64_MAX, rows, &found);
    CHECK(!fault || (0 <= found.line && found.line <= found.field && found.field < length));
    free(text);
    return fault;
}

static void release(tw_rows *rows)
{
    free(rows->labels), free(rows->qids), free(rows->starts), free(rows->indices), free(rows->values);
}

static void check_round_trip(const tw_rows *rows)
{
    tw_rows again;
    char *text = malloc(TW_FIELD_BYTES * (size_t)(rows->count + rows->starts[rows->count]));
    CHECK(parse(text, tw_format_libsvm(rows, 0, text), rows->qids != NULL, &again) == TW_PARSED);
    CHECK(again.count == rows->count);
    for (int64_t row = 0; row < rows->count; row++) {
        CHECK(same(again.labels[row], rows->labels[row]) && again.starts[row + 1] == rows->starts[row + 1]);
        CHECK(!rows->qids || again.qids[row] == rows->qids[row]);
        for (int64_t k = rows->starts[row]; k < rows->starts[row + 1]; k++) {
            CHECK(again.indices[k] == rows->indices[k] && same(again.values[k], rows->values[k]));
            CHECK(k == rows->starts[row] || rows->indices[k] > rows->indices[k - 1]);
        }
    }
    release(&again), free(text);
}

int main(int argc, char **argv)
{
    const time_t end = time(NULL) + (argc > 1 ? atoi(argv[1]) : 60);
    long texts = 0, parsed = 0;
    for (state = 0x9e3779b97f4a7c15 + (argc > 2 ? atoi(argv[2]) : 1); time(NULL) < end; texts++) {
        const int is_number = below(2);
        tw_rows rows;
        size = 0;
        is_number ? append_number() : append_lines();
        for (int times = is_number ? 0 : below(4); times--;) damage();
        input[size++] = '\n';
        const tw_fault fault = parse(input, size, !is_number && below(8) == 0, &rows);
        CHECK(!is_number || (!fault && same(rows.labels[0], strtod(input, NULL))));
        if (!fault) check_round_trip(&rows), parsed++;
        release(&rows);
    }
    printf("%ld texts, of which %ld parsed; no fault found\n", texts, parsed);
}
