/* number.h: the four types of BLAS, and arithmetic on any of them, for loops on the CPU. */
#ifndef LIBRARY_NUMBER_H
#define LIBRARY_NUMBER_H

#include <stdbool.h>
#include <stdint.h>

#define NUMBER_LETTERS "SDCZ"
typedef enum { NUMBER_S, NUMBER_D, NUMBER_C, NUMBER_Z, NUMBER_TYPES } number_type;

typedef struct {
    double re, im;
} scalar;

static inline bool number_is_double(number_type type)
{
    return type == NUMBER_D || type == NUMBER_Z;
}

static inline bool number_is_complex(number_type type)
{
    return type == NUMBER_C || type == NUMBER_Z;
}

static inline double number_part(number_type type, const void *data, int64_t index)
{
    return number_is_double(type) ? ((const double *)data)[index] : ((const float *)data)[index];
}

static inline void number_set_part(number_type type, void *data, int64_t index, double part)
{
    if (number_is_double(type))
        ((double *)data)[index] = part;
    else
        ((float *)data)[index] = (float)part;
}

static inline scalar number_load(number_type type, const void *data, int64_t index)
{
    if (!number_is_complex(type))
        return (scalar){number_part(type, data, index)};
    return (scalar){number_part(type, data, 2 * index), number_part(type, data, 2 * index + 1)};
}

static inline void number_store(number_type type, void *data, int64_t index, scalar value)
{
    if (!number_is_complex(type)) {
        number_set_part(type, data, index, value.re);
        return;
    }
    number_set_part(type, data, 2 * index, value.re);
    number_set_part(type, data, 2 * index + 1, value.im);
}

static inline bool number_is_zero(scalar value)
{
    return value.re == 0 && value.im == 0;
}

/* a * b + c. Real types skip the imaginary parts, where infinity * 0 would give NaN. */
static inline scalar number_fma(number_type type, scalar a, scalar b, scalar c)
{
    if (!number_is_complex(type))
        return (scalar){a.re * b.re + c.re};
    return (scalar){a.re * b.re - a.im * b.im + c.re, a.re * b.im + a.im * b.re + c.im};
}

/* beta * data[index], which is not read if beta is 0. */
static inline scalar number_scaled(number_type type, scalar beta, const void *data, int64_t index)
{
    scalar zero = {0};
    return number_is_zero(beta) ? zero
                                : number_fma(type, beta, number_load(type, data, index), zero);
}

#endif
