// b5, Black-Scholes prices of European calls.

// A grid-stride loop, in 64 bits so that the last step cannot overflow.
#define FOR_EACH(i, count, axis)                                                                   \
    for (long long i = blockIdx.axis * (long long)blockDim.axis + threadIdx.axis; i < (count);     \
         i += (long long)gridDim.axis * blockDim.axis)

// The normal distribution function, by Abramowitz and Stegun's polynomial.
__device__ double normal_cdf(double d)
{
    const double inverse_sqrt_2pi = 0.3989422804014327;
    double t = 1 / (1 + 0.2316419 * fabs(d));
    double series =
        t * (0.31938153 +
             t * (-0.356563782 + t * (1.781477937 + t * (-1.821255978 + t * 1.330274429))));
    double tail = inverse_sqrt_2pi * exp(-0.5 * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

extern "C" __global__ void black_scholes(double *price, const double *spot, int n, double rate,
                                         double volatility, double years, double strike)
{
    double spread = volatility * sqrt(years);
    double drift = (rate + 0.5 * volatility * volatility) * years;
    double discounted = strike * exp(-rate * years);
    FOR_EACH(i, n, x) {
        double d1 = (log(spot[i] / strike) + drift) / spread;
        price[i] = spot[i] * normal_cdf(d1) - discounted * normal_cdf(d1 - spread);
    }
}
