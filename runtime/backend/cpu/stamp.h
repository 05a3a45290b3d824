/* stamp.h: the CPU back end's slots for stamps. */
#ifndef CPU_STAMP_H
#define CPU_STAMP_H

#include "backend/backend.h"

pk_status cpu_stamp_create(backend *, backend_stamp **out);
void cpu_stamp_destroy(backend *, backend_stamp *);
pk_status cpu_stamp_record(backend *, backend_stamp *, backend_queue *);
bool cpu_stamp_interval(backend *, backend_stamp *from, backend_stamp *to, int64_t *ns);

#endif
