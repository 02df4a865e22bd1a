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
        for (size_t i = 0; i < 64; i += 64 / sizeof(position_t)) PREFETCH(&AT(i + 1024));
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
        for (int i = 0; i < (job->hits[word] & (job->hits[word] - 1) ? 64 : 0); i += 8) STREAM(i);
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

static int64_t NAME(count_marked)(const tw_lines *lines, int64_t k, const int32_t *marks)
{
    LINE(k);
    int64_t count = 0;
    for (int64_t i = 0; i < size; i++) count += marks[AT(i)] != 0;
    return count;
}

static void NAME(gram_rows)(const tw_lines *lines, int64_t first, int64_t last, const double *weights,
                            const tw_triangle *job)
{
    const int32_t *marks = job->marks, old = (int32_t)job->old;
    const int64_t *starts = job->starts, room = job->width + 1;
    double *restrict table = job->table, *restrict old_values = job->room, *restrict new_values = old_values + room;
    int64_t *restrict old_marks = (int64_t *)(new_values + room), *restrict new_marks = old_marks + room;
    for (int64_t k = first; k < last; k++) {
        LINE(k);
        int64_t olds = 0, news = 0;
        if (weights[k] == 0) continue;
        for (int64_t i = 0; i < size; i++) { /* without a branch, which could not be predicted */
            new_marks[news] = marks[AT(i)];
            new_values[news] = X(i);
            news += marks[AT(i)] > old;
        }
        for (int64_t i = 0; i < (news && old ? size : 0); i++) {
            old_marks[olds] = marks[AT(i)];
            old_values[olds] = X(i);
            olds += (uint32_t)(marks[AT(i)] - 1) < (uint32_t)old;
        }
        for (int64_t a = 0; a < news; a++) {
            const int64_t mark = new_marks[a];
            const double factor = weights[k] * STORED(new_values[a]);
            double *line = table + starts[mark];
            line[0] += factor;
            for (int64_t b = 0; b < olds; b++) line[old_marks[b]] += factor * STORED(old_values[b]);
            for (int64_t b = 0; b <= a; b++) {
                const int64_t other = new_marks[b], high = other > mark ? other : mark;
                table[starts[high] + (mark + other - high)] += factor * STORED(new_values[b]);
            }
        }
    }
}
