// b6m, the statistics of partitioned samples. Append this to b6.cu, which has the other kernels.

// As in standardize, feature f is the flat range [f rows, (f + 1) rows).
extern "C" __global__ void sum_features(float *sums, float *squares, const int *x, int rows,
                                        int features)
{
    FOR_EACH(f, features, x) {
        float sum = 0, square = 0;
        for (long long i = f * rows; i < (f + 1) * rows; i++) {
            sum += x[i];
            square += x[i] * x[i];
        }
        sums[f] = sum;
        squares[f] = square;
    }
}

extern "C" __global__ void fold_sums(float *sums, float *squares, const float *more_sums,
                                     const float *more_squares, int features)
{
    FOR_EACH(f, features, x) {
        sums[f] += more_sums[f];
        squares[f] += more_squares[f];
    }
}

// Turns sums into means, and sums of squares into deviations.
extern "C" __global__ void to_moments(float *sums, float *squares, int rows, int features)
{
    FOR_EACH(f, features, x) {
        float mean = sums[f] / rows;
        sums[f] = mean;
        squares[f] = sqrtf(squares[f] / rows - mean * mean);
    }
}

extern "C" __global__ void standardize_rows(float *z, const int *x, const float *means,
                                            const float *deviations, int rows, int features)
{
    FOR_EACH(i, (long long)rows * features, x)
        z[i] = (x[i] - means[i % features]) / deviations[i % features];
}
