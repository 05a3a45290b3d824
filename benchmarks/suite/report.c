/* report.c: the report, as a table for people. */
#include "suite/suite.h"

#define ROW_FORMAT "%-12s %-6s %-7s %-20s"

static void print_time(double seconds, FILE *out)
{
    static const char *const units[] = {"s ", "ms", "us", "ns"};
    size_t unit = 0;
    for (; seconds < 1 && unit + 1 < LENGTH(units); unit++)
        seconds *= 1000;
    fprintf(out, " %7.2f %s", seconds, units[unit]);
}

static void print_bytes(const json_t *traffic, const char *key, const char *label, FILE *out)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB"};
    double bytes = number_at(traffic, key);
    size_t unit = 0;
    for (; bytes >= 1024 && unit + 1 < LENGTH(units); unit++)
        bytes /= 1024;
    fprintf(out, " %6.*f %-3s %s", unit ? 1 : 0, bytes, units[unit], label);
}

static void print_traffic(const json_t *row, FILE *out)
{
    const json_t *traffic = json_object_get(row, "traffic");
    const json_t *load = json_object_get(traffic, "load");
    print_bytes(traffic, "bytes_uploaded", "up,", out);
    if (!json_array_size(load)) {
        print_bytes(traffic, "bytes_downloaded", "down,", out);
        print_bytes(traffic, "bytes_evicted", "evicted", out);
        return;
    }
    print_bytes(traffic, "bytes_between_devices", "between devices,", out);
    print_bytes(json_object_get(row, "first_traffic"), "bytes_between_devices", "at first; load",
                out);
    double total = 0;
    for (size_t i = 0; i < json_array_size(load); i++)
        total += json_number_value(json_array_get(load, i));
    for (size_t i = 0; i < json_array_size(load); i++)
        fprintf(out, " %3.0f%%", 100 * json_number_value(json_array_get(load, i)) / total);
}

void report_print_row(const json_t *row, FILE *out)
{
    fprintf(out, ROW_FORMAT, text_at(row, "benchmark"), text_at(row, "size"),
            text_at(row, "memory"), text_at(row, "contender"));
    if (!has_text(row, "status", "ok")) {
        fprintf(out, " %s: %s\n", text_at(row, "status"), text_at(row, "problem"));
        return;
    }
    double median = number_at(row, "median"), units = number_at(row, "units");
    double spread = number_at(row, "upper_quartile") - number_at(row, "lower_quartile");
    print_time(median, out);
    fprintf(out, " %6.1f%% %5.0f", 100 * spread / median, number_at(row, "runs"));
    if (has_text(row, "unit", "byte")) {
        fprintf(out, " %7.2f GB/s", units / median / 1e9);
    } else if (units > 0) {
        print_time(median / units, out);
        fprintf(out, "/%s", text_at(row, "unit"));
    }
    if (json_object_get(row, "traffic"))
        print_traffic(row, out);
    if (json_object_get(row, "logit_error"))
        fprintf(out, "  logits within %.1f%%", 100 * number_at(row, "logit_error"));
    const json_t *counters = json_object_get(row, "counters");
    if (number_at(counters, "replayed") > 0)
        fprintf(out, "  %.0f%% replayed",
                100 * number_at(counters, "replayed") / number_at(counters, "launches"));
    fputc('\n', out);
}

size_t report_failures(const json_t *report)
{
    const json_t *rows = json_object_get(report, "rows");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(rows); i++)
        count += has_text(json_array_get(rows, i), "status", "failed");
    return count;
}

static void print_ratios(const json_t *ratios, FILE *out)
{
    if (json_array_size(ratios))
        fprintf(out, "\n%-93s %6s\n", "polykern's speed as a multiple of its rival's", "Ratio");
    for (size_t i = 0; i < json_array_size(ratios); i++) {
        const json_t *ratio = json_array_get(ratios, i);
        fprintf(out, "%-93s %6.2f\n", text_at(ratio, "name"), number_at(ratio, "ratio"));
    }
}

void report_print(const json_t *report, FILE *out)
{
    const json_t *rows = json_object_get(report, "rows");
    fprintf(out, ROW_FORMAT " %10s %7s %5s\n", "Benchmark", "Size", "Memory", "Contender", "Median",
            "Spread", "Runs");
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i), *before = json_array_get(rows, i ? i - 1 : 0);
        if (!agree_on(row, before, "benchmark") || !agree_on(row, before, "size"))
            fputc('\n', out);
        report_print_row(row, out);
    }
    print_ratios(json_object_get(report, "ratios"), out);
    const char *gpu = text_at(json_object_get(report, "system"), "gpu");
    fprintf(out, "\n%zu rows, %zu failed, in %.1f s on the %s back end%s%s\n",
            json_array_size(rows), report_failures(report), number_at(report, "seconds"),
            text_at(json_object_get(report, "options"), "backend"), *gpu ? ": " : "", gpu);
}
