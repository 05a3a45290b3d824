/* suggest.c: finds the known name that is closest to a misspelt one. */
#include "lang/suggest.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

enum { LONGEST = 48 };

typedef struct {
    const char *wrong;
    size_t limit; /* a name must be fewer edits away than this to replace `best` */
    char best[LONGEST + 1];
} search;

static bool same_letter(char a, char b)
{
    return a == b || ((a ^ b) == 0x20 && (a | 0x20) >= 'a' && (a | 0x20) <= 'z');
}

/* The edit distance: counts insertions, deletions, substitutions and swaps of adjacent letters. A
 * difference of case costs nothing. */
static size_t count_edits(const char *a, const char *b)
{
    size_t rows = strlen(a), columns = strlen(b);
    if (rows > LONGEST || columns > LONGEST)
        return SIZE_MAX;
    uint8_t edits[LONGEST + 1][LONGEST + 1] = {{0}};
    for (size_t i = 0; i <= rows; i++) {
        for (size_t j = 0; j <= columns; j++) {
            int least = (int)(i + j);
            if (i > 0 && j > 0)
                least = MIN(MIN(edits[i - 1][j], edits[i][j - 1]) + 1,
                            edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                least = MIN(least, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)least;
        }
    }
    return edits[rows][columns];
}

static void consider(search *s, const char *name)
{
    size_t edits = name && strcmp(name, s->wrong) != 0 ? count_edits(s->wrong, name) : SIZE_MAX;
    if (edits < s->limit) {
        s->limit = edits;
        snprintf(s->best, sizeof s->best, "%s", name);
    }
}

/* Releases `names`. */
static void consider_all(search *s, pk_value names)
{
    pk_value name;
    for (int64_t i = 0; pk_get(names, i, &name) == PK_OK; i++) {
        consider(s, pk_string_text(name, NULL));
        pk_release(name);
    }
    pk_release(names);
}

static search begin(const char *wrong)
{
    error_pause();
    return (search){.wrong = wrong, .limit = MIN(strlen(wrong) / 3, 3) + 1};
}

static void finish(const search *s)
{
    error_resume();
    if (*s->best)
        error_format("%s; did you mean '%s'?", pk_last_error(), s->best);
}

void suggest_name(lang *l, const char *wrong)
{
    static const char *const c_types[] = {"float", "double", "int", "long",
                                          "short", "char",   "half"};
    search s = begin(wrong);
    pk_value names;
    if (scope_names(&l->variables, &names) == PK_OK)
        consider_all(&s, names);
    if (scope_names(&l->root, &names) == PK_OK)
        consider_all(&s, names);
    for (size_t i = 0; i < COUNT_OF(c_types); i++)
        consider(&s, c_types[i]);
    for (pk_type type = 0; pk_type_name(type); type++)
        consider(&s, pk_type_name(type));
    finish(&s);
}

void suggest_member(pk_value owner, const char *wrong)
{
    if (owner.tag == PK_HOST) /* Listing its members would run the host's code. */
        return;
    search s = begin(wrong);
    pk_value names;
    if (pk_members(owner, &names) == PK_OK)
        consider_all(&s, names);
    finish(&s);
}
