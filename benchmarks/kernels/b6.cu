// b6, an ensemble of a ridge and a naive Bayes classifier. Matrices are row-major, and a thread
// takes a row.

// A grid-stride loop, in 64 bits so that the last step cannot overflow.
#define FOR_EACH(i, count, axis)                                                                   \
    for (long long i = blockIdx.axis * (long long)blockDim.axis + threadIdx.axis; i < (count);     \
         i += (long long)gridDim.axis * blockDim.axis)

// Unlike the other kernels, this takes feature f to be the flat range [f rows, (f + 1) rows),
// as GrCUDA's benchmark does.
extern "C" __global__ void standardize(float *z, const int *x, int rows, int features)
{
    FOR_EACH(f, features, x) {
        long long first = f * rows, total = 0, squares = 0;
        for (long long i = first; i < first + rows; i++) {
            total += x[i];
            squares += (long long)x[i] * x[i];
        }
        double exact_mean = (double)total / rows;
        float mean = exact_mean;
        float deviation = sqrt((double)squares / rows - exact_mean * exact_mean);
        for (long long i = first; i < first + rows; i++)
            z[i] = deviation > 0 ? (x[i] - mean) / deviation : 0;
    }
}

template <typename Value>
__device__ void add_scores(float *scores, const Value *x, const float *weights, int rows,
                           int features, int classes)
{
    FOR_EACH(i, rows, x) {
        for (long long c = 0; c < classes; c++) {
            float score = 0;
            for (int f = 0; f < features; f++)
                score += x[i * features + f] * weights[c * features + f];
            scores[i * classes + c] += score;
        }
    }
}

extern "C" __global__ void ridge_scores(float *scores, const float *z, const float *weights,
                                        int rows, int features, int classes)
{
    add_scores(scores, z, weights, rows, features, classes);
}

extern "C" __global__ void bayes_scores(float *scores, const int *x, const float *weights, int rows,
                                        int features, int classes)
{
    add_scores(scores, x, weights, rows, features, classes);
}

extern "C" __global__ void add_intercept(float *scores, const float *intercept, int rows,
                                         int classes)
{
    FOR_EACH(i, rows, x) {
        for (int c = 0; c < classes; c++)
            scores[i * classes + c] += intercept[c];
    }
}

extern "C" __global__ void row_max(float *largest, const float *scores, int rows, int classes)
{
    FOR_EACH(i, rows, x) {
        float best = scores[i * classes];
        for (int c = 1; c < classes; c++)
            best = fmaxf(best, scores[i * classes + c]);
        largest[i] = best;
    }
}

extern "C" __global__ void log_sum_exp(float *log_total, const float *scores, const float *largest,
                                       int rows, int classes)
{
    FOR_EACH(i, rows, x) {
        float total = 0;
        for (int c = 0; c < classes; c++)
            total += expf(scores[i * classes + c] - largest[i]);
        log_total[i] = largest[i] + logf(total);
    }
}

extern "C" __global__ void to_probabilities(float *scores, const float *log_total, int rows,
                                            int classes)
{
    FOR_EACH(i, rows, x) {
        for (int c = 0; c < classes; c++)
            scores[i * classes + c] = expf(scores[i * classes + c] - log_total[i]);
    }
}

extern "C" __global__ void softmax(float *scores, int rows, int classes)
{
    FOR_EACH(i, rows, x) {
        float *row = scores + i * classes;
        float total = 0;
        for (int c = 0; c < classes; c++)
            total += expf(row[c]);
        for (int c = 0; c < classes; c++)
            row[c] = expf(row[c]) / total;
    }
}

extern "C" __global__ void vote(int *labels, const float *first, const float *second, int rows,
                                int classes)
{
    FOR_EACH(i, rows, x) {
        const float *a = first + i * classes, *b = second + i * classes;
        int best = 0;
        for (int c = 1; c < classes; c++) {
            if (a[c] + b[c] > a[best] + b[best])
                best = c;
        }
        labels[i] = best;
    }
}
