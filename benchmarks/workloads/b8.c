/* b8.c: image sharpening. Three branches, with a diamond in one. n is the image's side. */
#include "workloads/workloads.h"

#include <math.h>
#include <stdlib.h>

enum { LARGE, SMALL, SOFT, BLURS }; /* also their streams */
enum { ROW_GRAIN = 16 };

static const struct {
    int diameter;
    double sigma;
} filters[BLURS] = {[LARGE] = {5, 10}, [SMALL] = {3, 1}, [SOFT] = {3, 5}};

static const float AMOUNT = 0.5F;

typedef struct {
    int side;
    const float *image, *weights[BLURS];
    float *blurred[SOFT], *out;
    double *row_peaks, peak; /* of the large blur's edges */
} picture;

/* The filter's peak is off centre, as in GrCUDA. */
static buffer *gaussian(plan *p, int diameter, double sigma)
{
    buffer *filter = plan_floats(p, "filter", (size_t)diameter * (size_t)diameter);
    float *weights = plan_input(filter), total = 0;
    for (int a = 0; a < diameter; a++) {
        for (int b = 0; b < diameter; b++) {
            double distance = hypot(a - diameter / 2.0, b - diameter / 2.0) / sigma;
            total += weights[a * diameter + b] = (float)exp(-distance * distance / 2);
        }
    }
    for (size_t k = 0; k < filter->count; k++)
        weights[k] /= total;
    return filter;
}

static inline double pixel(const float *image, int side, int i, int j)
{
    bool is_inside = (unsigned)i < (unsigned)side && (unsigned)j < (unsigned)side;
    return is_inside ? image[(size_t)i * (size_t)side + (size_t)j] : 0;
}

static inline double blur_at(const picture *pic, int which, int i, int j)
{
    int diameter = filters[which].diameter, reach = diameter / 2;
    double total = 0;
    for (int a = 0; a < diameter; a++)
        for (int b = 0; b < diameter; b++)
            total += pic->weights[which][a * diameter + b] *
                     pixel(pic->image, pic->side, i + a - reach, j + b - reach);
    return total;
}

static double edge_at(const picture *pic, int which, int i, int j)
{
    const float *image = pic->blurred[which];
    double down = 0, across = 0;
    for (int k = -1; k <= 1; k++) {
        double weight = k ? 1 : 2;
        down += weight *
                (pixel(image, pic->side, i + 1, j + k) - pixel(image, pic->side, i - 1, j + k));
        across += weight *
                  (pixel(image, pic->side, i + k, j + 1) - pixel(image, pic->side, i + k, j - 1));
    }
    return sqrt(down * down + across * across);
}

static void blur_rows(void *shared, size_t begin, size_t end)
{
    const picture *pic = shared;
    for (size_t i = begin, at = begin * (size_t)pic->side; i < end; i++) {
        for (int j = 0; j < pic->side; j++, at++) {
            pic->blurred[LARGE][at] = (float)blur_at(pic, LARGE, (int)i, j);
            pic->blurred[SMALL][at] = (float)blur_at(pic, SMALL, (int)i, j);
        }
    }
}

/* Leaves the large blur's edges in `out`. */
static void find_peaks(void *shared, size_t begin, size_t end)
{
    const picture *pic = shared;
    for (size_t i = begin, at = begin * (size_t)pic->side; i < end; i++) {
        double peak = 0;
        for (int j = 0; j < pic->side; j++, at++) {
            pic->out[at] = (float)edge_at(pic, LARGE, (int)i, j);
            peak = pic->out[at] > peak ? pic->out[at] : peak;
        }
        pic->row_peaks[i] = peak;
    }
}

static double clamp(double value)
{
    return value < 0 ? 0 : value > 1 ? 1 : value;
}

static void combine_rows(void *shared, size_t begin, size_t end)
{
    const picture *pic = shared;
    for (size_t i = begin, at = begin * (size_t)pic->side; i < end; i++) {
        for (int j = 0; j < pic->side; j++, at++) {
            double fine = edge_at(pic, SMALL, (int)i, j),
                   coarse = clamp(5 * pic->out[at] / pic->peak);
            double sharp =
                clamp((1 + AMOUNT) * pic->image[at] - AMOUNT * blur_at(pic, SOFT, (int)i, j));
            double mixed = sharp * coarse + pic->blurred[LARGE][at] * (1 - coarse);
            pic->out[at] = (float)(mixed * fine + pic->blurred[SMALL][at] * (1 - fine));
        }
    }
}

static void compute_answer(picture *pic)
{
    size_t side = (size_t)pic->side;
    pic->blurred[LARGE] = host_alloc(2 * side * side, sizeof(float));
    pic->blurred[SMALL] = pic->blurred[LARGE] + side * side;
    pic->row_peaks = host_alloc(side, sizeof(double));
    host_parallel(side, ROW_GRAIN, blur_rows, pic);
    host_parallel(side, ROW_GRAIN, find_peaks, pic);
    for (size_t i = 0; i < side; i++)
        pic->peak = fmax(pic->peak, pic->row_peaks[i]);
    host_parallel(side, ROW_GRAIN, combine_rows, pic);
    free(pic->row_peaks);
    free(pic->blurred[LARGE]);
}

void build_b8(plan *p)
{
    size_t side = plan_size(p, 64, 8000, 40, 200), n = side * side;
    plan_include(p, "b8.cu");
    buffer *image = plan_random(p, "image", n, 0, 1), *out = plan_floats(p, "out", n);
    buffer *fine = plan_floats(p, "fine", n), *coarse = plan_floats(p, "coarse", n);
    buffer *sharp = plan_floats(p, "sharp", n), *mixed = plan_floats(p, "mixed", n);
    buffer *low = plan_floats(p, "low", 1), *high = plan_floats(p, "high", 1);
    buffer *weights[BLURS], *blurred[BLURS];
    picture pic = {(int)side, image->input, .out = plan_expect(out, 1e-4, 0)};
    for (int k = 0; k < BLURS; k++) {
        weights[k] = gaussian(p, filters[k].diameter, filters[k].sigma);
        blurred[k] = plan_floats(p, "blurred", n);
        pic.weights[k] = weights[k]->input;
    }
    compute_answer(&pic);

    shape line = plan_grid_1d(p, n), square = plan_grid_2d(p, side, 0);
    plan_upload(p, LARGE, image);
    size_t image_uploaded = plan_mark(p, LARGE);
    for (int k = 0; k < BLURS; k++) {
        plan_upload(p, k, weights[k]);
        if (k != LARGE)
            plan_wait(p, k, image_uploaded);
        LAUNCH(p, k, "blur", plan_grid_2d(p, side, weights[k]->bytes), OUT(blurred[k]), IN(image),
               INT(side), IN(weights[k]), INT(filters[k].diameter));
    }
    LAUNCH(p, SMALL, "sobel", square, OUT(fine), IN(blurred[SMALL]), INT(side));
    LAUNCH(p, LARGE, "sobel", square, OUT(coarse), IN(blurred[LARGE]), INT(side));
    size_t edges_are_found = plan_mark(p, LARGE);
    LAUNCH(p, SOFT, "unsharp", line, OUT(sharp), IN(image), IN(blurred[SOFT]), FLOAT(AMOUNT),
           INT(n));
    plan_zero(p, LARGE, high);
    LAUNCH(p, LARGE, "maximum", line, OUT(high), IN(coarse), INT(n));
    plan_zero(p, SOFT, low);
    plan_wait(p, SOFT, edges_are_found);
    LAUNCH(p, SOFT, "minimum", line, OUT(low), IN(coarse), INT(n));
    plan_wait(p, LARGE, plan_mark(p, SOFT));
    LAUNCH(p, LARGE, "stretch", line, OUT(coarse), IN(low), IN(high), INT(n));
    LAUNCH(p, LARGE, "blend", line, OUT(mixed), IN(sharp), IN(blurred[LARGE]), IN(coarse), INT(n));
    plan_wait(p, LARGE, plan_mark(p, SMALL));
    LAUNCH(p, LARGE, "blend", line, OUT(out), IN(mixed), IN(blurred[SMALL]), IN(fine), INT(n));
    plan_download(p, LARGE, out);
}
