/* Aligned memory, on huge pages where the system has them. */
#ifndef TALWEG_ALLOCATE_H
#define TALWEG_ALLOCATE_H

#include <stddef.h>

void *tw_allocate(size_t bytes); /* NULL if there is no room */
void tw_free(void *memory);

#endif
