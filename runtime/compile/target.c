/* target.c: reads the options that name architectures, and chooses one for a compile.
 *
 * Invariant: a target's number and suffix do not depend on `for_gpu`, unless no GPU of the
 * request's architecture could run the code. So every pass over a source sees the same macros. */
#include "compile/target.h"

#include "compile/cache/dependencies.h"
#include "compile/compiler_options.h"
#include "core/value.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum { FIRST_WITH_SUFFIX = 90, CPU_NEWEST = 90 };

target_spelling target_spell(gpu_target self)
{
    target_spelling out;
    snprintf(out.text, sizeof out.text, "%s_%d%.1s", self.is_ptx ? "compute" : "sm", self.number,
             &self.suffix);
    return out;
}

const char *target_parse(const char *string, gpu_target *out)
{
    *out = (gpu_target){.is_ptx = string_take(&string, "compute_")};
    if (!out->is_ptx && !string_take(&string, "sm_"))
        string_take(&string, "lto_");
    char *end;
    long number = strtol(string, &end, 10);
    if (!isdigit((unsigned char)*string) || number > 999)
        return NULL;
    if (end[0] == '.' && isdigit((unsigned char)end[1])) {
        number = number * 10 + (end[1] - '0');
        end += 2;
    }
    out->number = (int)number;
    if (number >= FIRST_WITH_SUFFIX && (*end == 'a' || (*end == 'f' && number > FIRST_WITH_SUFFIX)))
        out->suffix = *end++;
    return number >= 10 && !isalnum((unsigned char)*end) ? end : NULL;
}

gpu_target target_of_ptx(const char *bytes, size_t size)
{
    static const char directive[] = "\n.target ";
    const char *at = memmem(bytes, size, directive, strlen(directive));
    target_spelling name = {0};
    gpu_target found;
    if (at) {
        at += strlen(directive);
        size_t left = (size_t)(bytes + size - at);
        memcpy(name.text, at, left < sizeof name ? left : sizeof name - 1);
    }
    return target_parse(name.text, &found) ? found : (gpu_target){0};
}

/* CUDA 12 writes PTX 8, and CUDA 13 writes PTX 9. */
int target_cuda_major(const char *ptx)
{
    const char *version = strstr(ptx, ".version ");
    return version ? (int)(strtol(version + strlen(".version "), NULL, 10) % 100) + 4 : 0;
}

gpu_target unit_target(const unit *code)
{
    return (gpu_target){code->architecture, target_of_ptx(code->ptx, strlen(code->ptx)).suffix};
}

bool target_runs_on(gpu_target self, int architecture)
{
    if (self.suffix == 'a')
        return self.number == architecture;
    bool keeps_to_family = !self.is_ptx || self.suffix == 'f';
    return self.number <= architecture &&
           (!keeps_to_family || self.number / 10 == architecture / 10);
}

/* Of one number, the target with the most features is last. */
static int order_of(gpu_target self)
{
    return 3 * self.number + (self.suffix == 'a' ? 2 : self.suffix == 'f');
}

pk_status target_list_add(gpu_target_list *self, gpu_target added)
{
    size_t at = 0;
    while (at < self->count && order_of(self->items[at]) < order_of(added))
        at++;
    if (at < self->count && order_of(self->items[at]) == order_of(added))
        return PK_OK;
    if (self->count == TARGET_LIST_MAX)
        return error_set(PK_ERR_VALUE, "there are more than %d architectures", TARGET_LIST_MAX);
    memmove(&self->items[at + 1], &self->items[at], (self->count++ - at) * sizeof added);
    self->items[at] = (gpu_target){added.number, added.suffix};
    return PK_OK;
}

/* ---- Options ---- */

/* `out` gets the number 0 for a value that leaves the choice to us. */
static pk_status read_value(flag_kind kind, const char *value, gpu_target *out)
{
    *out = (gpu_target){0};
    if (strcmp(value, "native") == 0 || strcmp(value, "all") == 0 ||
        strcmp(value, "all-major") == 0)
        return PK_OK;
    const char *start = kind == FLAG_ARCH ? value : strstr(value, "arch=");
    const char *end =
        start ? target_parse(start + (kind == FLAG_ARCH ? 0 : strlen("arch=")), out) : NULL;
    if (end && (!*end || kind == FLAG_GENCODE))
        return PK_OK;
    return error_set(PK_ERR_COMPILE, "the option %s, not '%s'",
                     kind == FLAG_ARCH ? "-arch takes a name such as sm_80, sm_90a or native"
                                       : "-gencode takes arch=compute_80,code=sm_80 or the like",
                     value);
}

pk_status target_take_options(const char *const *options, size_t count, gpu_target_list *asked,
                              const char **rest, size_t *rest_count)
{
    gpu_target last_arch = {0}, found;
    *rest_count = 0;
    compiler_flag flag;
    for (size_t i = 0; i < count; i += flag.length) {
        flag = compiler_options_read(options + i, count - i);
        if (flag.kind == FLAG_ARCH) {
            TRY(read_value(flag.kind, flag.value, &last_arch));
        } else if (flag.kind == FLAG_GENCODE) {
            TRY(read_value(flag.kind, flag.value, &found));
            TRY(found.number ? target_list_add(asked, found) : PK_OK);
        } else if (rest) {
            memmove((void *)(rest + *rest_count), (const void *)(options + i),
                    flag.length * sizeof *rest);
            *rest_count += flag.length;
        }
    }
    return last_arch.number ? target_list_add(asked, last_arch) : PK_OK;
}

/* ---- What a source needs ---- */

/* Code behind these macros compiles without the suffix too, often to a trap. */
static bool uses_specific_features(const char *code)
{
    static const char *const words[] = {"__CUDA_ARCH_FEAT_",
                                        "__CUDA_ARCH_SPECIFIC__",
                                        "__CUDA_ARCH_FAMILY_SPECIFIC__",
                                        "NV_HAS_FEATURE_SM_",
                                        "wgmma.",
                                        "tcgen05.",
                                        "setmaxnreg.",
                                        "tensormap.replace"};
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(code, words[i]))
            return true;
    return false;
}

static bool needs_suffix(const unit_request *request)
{
    if (uses_specific_features(request->source))
        return true;
    dependency_list own = {0};
    const dependency_list *files = request->dependencies ? request->dependencies : &own;
    bool needs = false, is_listed = files != &own || dependencies_record(request, &own) == PK_OK;
    for (size_t i = 0; is_listed && i < files->count && !needs; i++) {
        dependency file = files->items[i]; /* a copy, so that the list keeps what it saw */
        text contents = {0};
        needs = file.state.kind == DEPENDENCY_HEADER && file.state.exists &&
                dependency_observe(&file, &contents) &&
                uses_specific_features(text_string(&contents));
        text_free(&contents);
    }
    dependencies_free(&own);
    return needs;
}

static bool may_gain_suffix(gpu_target self, int architecture)
{
    return !self.suffix && self.number == architecture && architecture >= FIRST_WITH_SUFFIX;
}

bool target_adjust_for_retry(const char *log, int architecture, gpu_target *self)
{
    /* The second is an undefined function that libcu++ calls in place of the instruction. */
    if (!may_gain_suffix(*self, architecture) ||
        !(strstr(log, "not supported on .target") || strstr(log, "_supported_on_SM_") ||
          strstr(log, "_is_not_supported_before_SM_")))
        return false;
    self->suffix = 'a';
    return true;
}

bool target_raise_for_retry(const unit_request *request, const char *log, gpu_target *self)
{
    /* The last is an atomic on a vector. */
    static const char *const signs[] = {
        "this GPU architecture", "__cluster", "\"this_cluster\"",
        "\"cluster_group\"",     "_tx\"",     "function \"atomicAdd\""};
    if (request->for_gpu || self->number != request->architecture || self->number >= CPU_NEWEST)
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++) {
        if (strstr(log, signs[i])) {
            self->number = CPU_NEWEST;
            return true;
        }
    }
    return false;
}

/* ---- Choosing ---- */

static pk_status refuse(const gpu_target_list *asked, int architecture)
{
    gpu_target first = asked->items[0];
    const char *why = first.number > architecture ? "is newer"
                      : first.suffix == 'a'       ? "runs on that GPU alone"
                                                  : "runs on that family of GPUs alone";
    return error_set(PK_ERR_COMPILE,
                     "the options ask for %s%s, which %s, and this GPU is sm_%d: leave the "
                     "architecture out, and the code is built for this GPU",
                     asked->count > 1 ? "nothing older than " : "", target_spell(first).text, why,
                     architecture);
}

static pk_status choose_asked(const unit_request *request, const gpu_target_list *asked,
                              gpu_target *out)
{
    for (size_t i = asked->count; i-- > 0;) {
        *out = asked->items[i];
        if (target_runs_on((gpu_target){out->number, out->suffix, true}, request->architecture))
            return PK_OK;
    }
    /* The CPU back end reads PTX for any target. */
    return request->for_gpu ? refuse(asked, request->architecture) : PK_OK;
}

pk_status target_resolve(const unit_request *request, const target_compiler *compiler,
                         gpu_target *out)
{
    gpu_target_list asked = {0};
    size_t rest_count;
    TRY(target_take_options(request->options, request->option_count, &asked, NULL, &rest_count));
    gpu_target wanted = {request->architecture};
    if (asked.count)
        TRY(choose_asked(request, &asked, &wanted));

    /* A compiler that has dropped an old architecture builds for its oldest. */
    int best = compiler->architectures[0];
    for (size_t i = 0; i < compiler->architecture_count; i++)
        if (compiler->architectures[i] <= wanted.number)
            best = compiler->architectures[i];
    if (request->for_gpu && best > request->architecture)
        return error_set(PK_ERR_DRIVER,
                         "%s compiles for sm_%d and later, and this GPU is sm_%d: set "
                         "POLYKERN_CUDA_PATH to an older CUDA toolkit",
                         compiler->name, best, request->architecture);
    if (asked.count && best < wanted.number)
        return error_set(PK_ERR_COMPILE, "%s knows no architecture %s", compiler->name,
                         target_spell(wanted).text);

    *out = (gpu_target){best, wanted.suffix};
    out->is_ptx = !request->for_gpu || !(asked.count ? target_runs_on(*out, request->architecture)
                                                     : best == request->architecture);
    if (may_gain_suffix(*out, request->architecture) && needs_suffix(request))
        out->suffix = 'a';
    return PK_OK;
}
