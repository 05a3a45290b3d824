// The kernels of b1, b5 and the stencil in OpenCL C, shaped for a CPU: a work-item takes one
// element, except in the sum, where it takes a contiguous share.

kernel void square(global float *y, global const float *x, int n)
{
    size_t i = get_global_id(0);
    y[i] = x[i] * x[i];
}

kernel void sum_differences(global float *total, global const float *x, global const float *y,
                            int n)
{
    size_t share = get_global_id(0), shares = get_global_size(0);
    size_t i = n * share / shares, end = n * (share + 1) / shares;
    float8 parts = 0;
    for (; i + 8 <= end; i += 8)
        parts += vload8(0, x + i) - vload8(0, y + i);
    float part = dot(parts.lo + parts.hi, (float4)1);
    for (; i < end; i++)
        part += x[i] - y[i];
    int seen = 0, expected;
    do {
        expected = seen;
        seen = atomic_cmpxchg((global int *)total, expected, as_int(as_float(expected) + part));
    } while (seen != expected);
}

double normal_cdf(double d)
{
    double t = 1 / (1 + 0.2316419 * fabs(d));
    double series =
        t * (0.31938153 +
             t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
    double tail = 0.3989422804014327 * exp(-0.5 * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

kernel void black_scholes(global double *price, global const double *spot, int n, double rate,
                          double volatility, double years, double strike)
{
    size_t i = get_global_id(0);
    double spread = volatility * sqrt(years);
    double d1 = (log(spot[i] / strike) + (rate + 0.5 * volatility * volatility) * years) / spread;
    price[i] = spot[i] * normal_cdf(d1) - strike * exp(-rate * years) * normal_cdf(d1 - spread);
}

kernel void diffuse(global float *out, global const float *in, int side, float rate)
{
    int i = get_global_id(1), j = get_global_id(0), at = i * side + j;
    float vertical = (i > 0 ? in[at - side] : 0) + (i + 1 < side ? in[at + side] : 0);
    float horizontal = (j > 0 ? in[at - 1] : 0) + (j + 1 < side ? in[at + 1] : 0);
    out[at] = in[at] + rate * (vertical + horizontal - 4 * in[at]);
}
