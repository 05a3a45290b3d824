/* What a source that was written for nvcc may use without including it. */
#ifndef __PK_IMPLICIT
#define __PK_IMPLICIT

#include <algorithm>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef long ssize_t;

#endif
