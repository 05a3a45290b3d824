/* plan.h: runs Fourier transforms on cuFFT, or on the CPU on FFTW, and keeps their plans. */
#ifndef OPS_FFT_PLAN_H
#define OPS_FFT_PLAN_H

#include "ops/state.h"

enum { FFT_MAX_RANK = 3, FFT_ALIGNMENT = 16 };

typedef enum { FFT_FORWARD, FFT_BACKWARD, FFT_FROM_REAL, FFT_TO_REAL } fft_kind;

/* A batch of transforms, which are not scaled. It has no padding, since it is compared as bytes. */
typedef struct {
    int64_t kind, is_double, rank, batch;
    int64_t sizes[FFT_MAX_RANK]; /* a real transform's complex side has half of the last, plus 1 */
    /* Of the input and the output. Each is packed, with the batch as its last axis if this is set,
     * and else as its first. */
    int64_t is_interleaved[2];
} fft_problem;

/* The arrays are not empty, and are aligned to FFT_ALIGNMENT. FFT_TO_REAL destroys its input. The
 * lock must be free. */
pk_status fft_queue(ops *, const fft_problem *, const array *input, const array *output);

/* See ops_close() and ops_destroy(). */
void fft_close(ops *);
void fft_destroy(ops *);

#endif
