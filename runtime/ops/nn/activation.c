/* activation.c: the namespace nn, and its element-wise functions. */
#include "ops/functions/call.h"

const function_row activation_functions[] = {
    {"nn", NULL, "the operations of neural networks"},
    {NULL},
};
