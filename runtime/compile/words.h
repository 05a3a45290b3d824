/* words.h: skims CUDA C++ a word at a time, passing over comments. Macros are not expanded. */
#ifndef COMPILE_WORDS_H
#define COMPILE_WORDS_H

#include "compile/source_names.h"

#include <stdbool.h>

/* A word, a quoted literal or one other character. It is empty at the end. */
typedef source_name word;

word word_first(const char *source);
word word_next(word);
/* The word after this one, or after the whole group that it opens. */
word word_skip(word);

bool word_same(word, word);
bool word_is(word, const char *spelling);
/* Whether it is one of these characters. */
bool word_is_mark(word, const char *marks);
/* Whether it is one of these words, which spaces separate. */
bool word_is_among(word, const char *words);
bool word_is_identifier(word);

/* Compares two spellings of a name, such as "k<int, 2>" and "k<int,2>". */
bool words_same_but_for_spaces(const char *, const char *);

#endif
