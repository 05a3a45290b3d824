/* table.c: the benchmarks, in the order in which they run. */
#include "suite/suite.h"
#include "workloads/workloads.h"

enum {
    FROM_C = BIT(POLYKERN) | BIT(DRIVER_STREAM),
    FROM_PYTHON = BIT(POLYKERN_PYTHON) | BIT(CUPY),
    COPIES = FROM_PYTHON | BIT(CUPY_PINNED),
    ELEMENTS = BIT(POLYKERN_PYTHON) | BIT(NUMPY),
    ON_CPU = BIT(POLYKERN_CC) | BIT(POLYKERN_LIBTCC) | BIT(OPENMP),
    WORKLOAD = FROM_C | FROM_PYTHON | BIT(POLYKERN_SYNC) | BIT(DRIVER_STREAMS) | BIT(DRIVER_GRAPH) |
               ON_CPU,
    EACH_POLICY = BIT(POLYKERN) | BIT(SINGLE_GPU) | BIT(ROUND_ROBIN) | BIT(STREAM_AWARE) |
                  BIT(MIN_TRANSFER_SIZE) | BIT(MINMIN_TRANSFER_TIME) | BIT(MINMAX_TRANSFER_TIME),
    FUSED_OR_NOT = BIT(POLYKERN_PYTHON) | BIT(POLYKERN_UNFUSED),
    ARRAY_CODE = FUSED_OR_NOT | BIT(CUPY) | BIT(JAX),
    LLAMA = BIT(POLYKERN_PYTHON) | BIT(TORCH_COMPILE),
    BOTH_SIZES = BIT(SMALL) | BIT(LARGE)
};

/* These bits do not fit in an enum. */
#define IN_THREE_LANGUAGES (ARRAY_CODE | BIT(LANGUAGE_JAVASCRIPT) | BIT(LANGUAGE_JAVA))
#define MAIN_PROGRAM NULL, IN_THREE_LANGUAGES, BOTH_SIZES, ARRAYS, NULL, "main array programs"
#define FURTHER_PROGRAM NULL, ARRAY_CODE, BOTH_SIZES, ARRAYS, NULL, "further array programs"
#define FUNCTION NULL, FROM_PYTHON, BOTH_SIZES, ARRAYS, NULL, "array functions"
#define FIRST_STEP NULL, FUSED_OR_NOT, BOTH_SIZES, ARRAYS

const benchmark benchmarks[] = {
    {"chain", "A repeating chain of tiny kernels", build_chain,
     FROM_C | FROM_PYTHON | BIT(DRIVER_GRAPH) | BIT(CUDA_CORE), BIT(SMALL), MICRO, "launch"},
    {"four-chains", "Four such chains, independent and interleaved", build_four_chains,
     FROM_C | BIT(DRIVER_STREAMS) | BIT(DRIVER_GRAPH), BIT(SMALL), MICRO, "launch"},
    {"no-repeat", "Tiny kernels and their arrays, drawn at random", build_no_repeat,
     FROM_C | FROM_PYTHON | BIT(CUDA_CORE), BIT(SMALL), MICRO, "launch"},
    {"launch-read", "A tiny kernel, then a read of one element", build_launch_read,
     FROM_C | FROM_PYTHON, BIT(SMALL), MICRO, "round"},
    {"element-set", "x[i] = v in a Python loop", build_elements, ELEMENTS, BIT(SMALL), MICRO,
     "element"},
    {"element-get", "x[i] in a Python loop", build_elements, ELEMENTS, BIT(SMALL), MICRO,
     "element"},
    {"copy-from", "1 GiB from NumPy to the device", build_copy, COPIES, BIT(LARGE), MICRO, "byte"},
    {"copy-to", "1 GiB from the device to NumPy", build_copy, COPIES, BIT(LARGE), MICRO, "byte"},
    {"b1", "Difference of squares", build_b1, WORKLOAD | BIT(POCL), BOTH_SIZES},
    {"b5", "Black-Scholes over 24 vectors", build_b5, WORKLOAD | BIT(POCL), BOTH_SIZES},
    {"b6", "A classifier ensemble", build_b6, WORKLOAD, BOTH_SIZES},
    {"b7", "HITS", build_b7, WORKLOAD, BOTH_SIZES},
    {"b8", "Image sharpening", build_b8, WORKLOAD, BOTH_SIZES},
    {"b9", "Sparse conjugate gradient", build_b9, WORKLOAD, BOTH_SIZES},
    {"b10", "A convolutional network with two towers", build_b10, WORKLOAD, BOTH_SIZES},
    {"stencil", "1,000 steps of diffusion, swapping two buffers", build_stencil,
     WORKLOAD | BIT(POCL), BOTH_SIZES},
    {"heat", "A stencil on slices, assigned in place", MAIN_PROGRAM},
    {"cg", "Conjugate gradient, with two sums in each step", MAIN_PROGRAM},
    {"kmeans", "k-means, by broadcasting and a matrix product", MAIN_PROGRAM},
    {"option", "Monte Carlo paths, and an option's mean payoff", MAIN_PROGRAM},
    {"softmax", "The softmax of each row", FURTHER_PROGRAM},
    {"layernorm", "The layer norm of each row", FURTHER_PROGRAM},
    {"nbody", "Gravity between all pairs of bodies", FURTHER_PROGRAM},
    {"adam", "An Adam update, with in-place operators", FURTHER_PROGRAM},
    {"implied", "Implied volatility, by Newton's method on Black-Scholes", FURTHER_PROGRAM},
    {"logistic", "Logistic regression, by gradient descent", FURTHER_PROGRAM},
    {"layers", "24 layers of h = h + tanh(h @ w), on one row of float16", NULL,
     ARRAY_CODE | BIT(TORCH_GRAPH), BOTH_SIZES, ARRAYS},
    {"torch-launch", "A tiny kernel on torch's tensors", NULL, FROM_PYTHON, BIT(SMALL), ARRAYS},
    {"sort", "Sorting random floats", FUNCTION},
    {"argsort", "The stable order of random floats", FUNCTION},
    {"cumsum", "A running sum", FUNCTION},
    {"gather", "x[indices], with random indices", FUNCTION},
    {"mask", "x[mask], which keeps a random half", FUNCTION},
    {"fft", "One transform of complex64", FUNCTION},
    {"heat-first", "The first step of heat, in a new context", FIRST_STEP},
    {"cg-first", "The first step of cg, in a new context", FIRST_STEP},
    {"kmeans-first", "The first step of kmeans, in a new context", FIRST_STEP},
    {"option-first", "The first step of option, in a new context", FIRST_STEP},
    {"llama", "A decoding step of a language model, for one sequence", NULL,
     LLAMA | BIT(POLYKERN_INT8) | BIT(DEVICE_COPY), BOTH_SIZES, MODELS},
    {"llama-batch", "The same for 32 sequences of mixed lengths", NULL,
     LLAMA | BIT(TORCH) | BIT(TORCH_CONTINUOUS), BOTH_SIZES, MODELS, "token"},
    {"attention", "Causal attention over a long prompt", NULL, BIT(POLYKERN_PYTHON) | BIT(TORCH),
     BOTH_SIZES, MODELS},
    {"llama-first", "A prompt and the first step, in a second process", NULL, LLAMA, BOTH_SIZES,
     MODELS},
    {"b1m", "b1 in 16 partitions, on several devices", build_b1m, EACH_POLICY, BOTH_SIZES,
     MULTI_GPU},
    {"b5m", "b5 on several devices", build_b5m, EACH_POLICY, BOTH_SIZES, MULTI_GPU},
    {"b6m", "b6 in 16 partitions, on several devices", build_b6m, EACH_POLICY, BOTH_SIZES,
     MULTI_GPU},
    {"b9m", "Dense conjugate gradient in 16 partitions, on several devices", build_b9m, EACH_POLICY,
     BOTH_SIZES, MULTI_GPU},
    {"b11m", "A dense matrix in 16 partitions times a vector, on several devices", build_b11m,
     EACH_POLICY, BOTH_SIZES, MULTI_GPU},
    {"eviction", "Black-Scholes over 4 times the memory limit", build_eviction,
     BIT(POLYKERN) | BIT(POLYKERN_SLICES) | BIT(DRIVER_STREAMS), BIT(LARGE), EVICTION, "byte"},
    {NULL},
};

_Static_assert(GROUP_COUNT + LENGTH(benchmarks) <= LANGUAGES, "a selection has a bit for each");
