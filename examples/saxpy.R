# y = a x + y, on the GPU if there is one and on the CPU if not.
library(polykern)

code <- "
__global__ void saxpy(int n, float a, const float *x, float *y) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] += a * x[i];
}"

cu <- eval.polyglot("grcuda", "CU")
n <- 1000
x <- pk_array(0:(n - 1), "float")
y <- cu$DeviceArray("float", n)
y[] <- 1

saxpy <- cu$buildkernel(code, "saxpy")
saxpy(8, 128)(n, 2, x, y) # 8 blocks of 128 threads; returns at once

writeLines(paste("y[n] =", y[n])) # waits for the kernel
writeLines(paste("y[1:4] =", toString(y[1:4])))
