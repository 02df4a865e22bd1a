/* The part of lines.inc that only compressed storage has. */

static int NAME(has_duplicates)(const tw_lines *lines, int64_t first, int64_t last, uint8_t *restrict seen)
{
    int found = 0;
    for (int64_t k = first; k < last; k++) {
        LINE(k);
        for (int64_t i = 0; i < size; i++) {
            found |= seen[AT(i)];
            seen[AT(i)] = 1;
        }
        for (int64_t i = 0; i < size; i++) seen[AT(i)] = 0;
    }
    return found;
}

/* Whether an entry is chosen cannot be predicted, so the answers are gathered as bits and only the hits branch. */
static void NAME(count_hits)(const tw_lines *lines, int64_t first, int64_t last, const tw_transposition *job,
                             int64_t *restrict counts)
{
    const int64_t entries = lines->starts[lines->count];
    const uint8_t *is_chosen = job->is_chosen;
    const int32_t *rank = job->rank;
    for (int64_t word = first; word < last; word++) {
        const int64_t start = 64 * word;
        uint64_t hits = 0;
        if (start + 64 <= entries) {
#pragma GCC unroll 64
            for (int i = 0; i < 64; i++) hits |= (uint64_t)is_chosen[AT(i)] << i;
        } else {
            for (int i = 0; i < entries - start; i++) hits |= (uint64_t)is_chosen[AT(i)] << i;
        }
        job->hits[word] = hits;
        for (; hits; hits &= hits - 1) counts[rank[AT(lowest_bit(hits))]]++;
    }
}

static void NAME(move_hits)(const tw_lines *lines, int64_t first, int64_t last, const tw_transposition *job,
                            int64_t *restrict cursors)
{
    const int64_t *starts = lines->starts;
    const int32_t *rank = job->rank;
    int32_t *restrict positions = job->positions;
    int64_t k = line_of_entry(lines, 64 * first);
    for (int64_t word = first; word < last; word++) {
        const int64_t start = 64 * word;
        for (uint64_t hits = job->hits[word]; hits; hits &= hits - 1) {
            const int i = lowest_bit(hits);
            while (starts[k + 1] <= start + i) k++;
            const int64_t to = cursors[rank[AT(i)]]++;
            PREFETCH(positions + to + 16); /* a store that misses holds up all those behind it */
            positions[to] = (int32_t)k;
#ifdef value_t
            PREFETCH((value_t *)job->values + to + 64 / sizeof(value_t));
            ((value_t *)job->values)[to] = (value_t)X(i);
#endif
        }
    }
}

static inline void NAME(add_head)(const tw_lines *lines, int64_t k, int64_t count, double factor, double *restrict out)
{
    LINE(k);
    for (int64_t i = 0; i < size && AT(i) < count; i++) out[AT(i)] += factor * X(i);
}

static void NAME(gram_line)(const tw_lines *lines, int64_t k, const double *weights, const tw_lines *rows,
                            int64_t count, double *out)
{
    LINE(k);
    for (int64_t i = 0; i < size; i++) {
        if (i + 16 < size) {
            PREFETCH(rows->starts + AT(i + 16));
            PREFETCH(weights + AT(i + 16));
            PREFETCH((const position_t *)rows->positions + rows->starts[AT(i + 8)]);
        }
        NAME(add_head)(rows, AT(i), count, weights[AT(i)] * X(i), out);
    }
}
