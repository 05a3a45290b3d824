/* emit.c: writes the C, opens and closes runs, and records failures. */
#include "backend/cpu/codegen/emit.h"

#include <stdlib.h>
#include <string.h>

typedef struct phrase {
    struct phrase *next;
    text words;
} phrase_node;

void emit(translator *t, const char *format, ...)
{
    if (!t->final_pass)
        return;
    va_list args;
    va_start(args, format);
    text_vformat(&t->code, format, args);
    va_end(args);
}

const char *emit_c_type(scalar_type type)
{
    static const char *const integers[2][4] = {{"u8", "u16", "u32", "u64"},
                                               {"s8", "s16", "s32", "s64"}};
    if (type.class & (CLASS_F32 | CLASS_F64))
        return type.bits == 32 ? "f32" : "f64";
    int width = type.bits == 8 ? 0 : type.bits == 16 ? 1 : type.bits == 32 ? 2 : 3;
    return integers[type.class == CLASS_SIGNED][width];
}

const char *phrase(translator *t, const char *format, ...)
{
    phrase_node *node = calloc(1, sizeof *node);
    if (node) {
        node->next = t->phrases;
        t->phrases = node;
        va_list args;
        va_start(args, format);
        text_vformat(&node->words, format, args);
        va_end(args);
        if (!node->words.failed)
            return text_string(&node->words);
    }
    if (t->status == PK_OK)
        t->status = error_no_memory();
    return "";
}

void emit_forget_phrases(translator *t)
{
    while (t->phrases) {
        phrase_node *node = t->phrases;
        t->phrases = node->next;
        text_free(&node->words);
        free(node);
    }
}

/* Folders are left out, because NVRTC prefixes a name with its working directory at the time. */
static const char *file_of(const translator *t, ptx_location location)
{
    const char *path = location.line ? ptx_file_name(t->module, location.file) : NULL;
    return path && strrchr(path, '/') ? strrchr(path, '/') + 1 : path;
}

const char *emit_place(translator *t)
{
    const ptx_instruction *parsed = t->instruction->parsed;
    ptx_location source = parsed->source, caller = parsed->caller;
    const char *file = file_of(t, source);
    const char *outer = file_of(t, caller);
    if (!file)
        return phrase(t, "PTX line %d", parsed->line);
    return outer ? phrase(t, "%s:%u (in %s:%u)", outer, caller.line, file, source.line)
                 : phrase(t, "%s:%u", file, source.line);
}

const char *emit_where(translator *t)
{
    text escaped = {0};
    for (const char *p = emit_place(t); *p; p++)
        text_format(&escaped, "\\%03o", (unsigned char)*p);
    const char *literal = phrase(t, "\"%s\"", escaped.failed ? "" : text_string(&escaped));
    text_free(&escaped);
    return literal;
}

void emit_fail(translator *t, pk_status status, const char *format, ...)
{
    if (t->status != PK_OK)
        return;
    text message = {0};
    va_list args;
    va_start(args, format);
    text_vformat(&message, format, args);
    va_end(args);
    t->status = error_set(status, "%s: %s", emit_place(t), text_string(&message));
    text_free(&message);
}

void emit_unsupported(translator *t)
{
    emit_fail(t, PK_ERR_UNSUPPORTED, "the CPU back end does not support the instruction '%s'",
              t->op.spelling);
}

void emit_malformed(translator *t)
{
    emit_fail(t, PK_ERR_COMPILE, "wrong operands for '%s'", t->op.spelling);
}

void emit_for_lanes(translator *t, lane_access access)
{
    if (access && t->run_access && (access | t->run_access) & ACCESS_WRITE)
        emit_for_warp(t);
    if (!t->in_run) {
        t->run_start = t->code.length;
        t->run_step = t->step;
        emit(t, "LANES {\n");
        t->in_run = true;
        t->run++;
        t->run_variables = 0;
    }
    t->run_access |= access;
}

static void end_run(translator *t)
{
    emit(t, "}\n");
    size_t run = t->code.length - t->run_start, added = t->before_run.length;
    if (!added)
        return;
    text_append(&t->code, t->before_run.data, added);
    if (!t->code.failed) {
        char *start = t->code.data + t->run_start;
        memmove(start + added, start, run);
        memcpy(start, t->before_run.data, added);
    }
    t->before_run.length = 0;
}

void emit_for_warp(translator *t)
{
    if (t->in_run)
        end_run(t);
    t->in_run = false;
    t->run_access = ACCESS_NONE;
}

void emit_point(translator *t, u32 point)
{
    t->stretch++;
    emit(t, "P%u:;\n", point);
    if (t->final_pass)
        text_format(&t->cases, "case %u: goto P%u;\n", point, point);
}

void emit_wait(translator *t)
{
    emit(t, "WAIT(%u);\n", t->resume);
    emit_point(t, t->resume);
}
