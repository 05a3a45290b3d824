/* tables.h: the arrays in which a launch lists other arrays' addresses. Private to runtime/array.
 */
#ifndef ARRAY_TABLES_H
#define ARRAY_TABLES_H

#include "array/launch.h"

/* Every use must have its replica on the device. The addresses hold only if the launch is then
 * submitted without unlocking. */
step_status tables_fill(const array_launch_request *, unsigned device);

#endif
