/* host_libc.inc: replacements for the C library's headers, built into polykern for buildfunction.
 *
 * They describe glibc on 64-bit Linux. host_source.c defines __pk_has_NAME for each
 * header NAME.h that a source includes. Only tcc reads this file. */

#if defined __pk_has_stddef || defined __pk_has_stdio || defined __pk_has_stdlib || \
    defined __pk_has_string || defined __pk_has_time
typedef unsigned long size_t;
#define NULL ((void *)0)
#endif

#ifdef __pk_has_stddef
typedef long ptrdiff_t;
typedef int wchar_t;
typedef union { long long __integer; long double __real; } max_align_t;
#define offsetof(type, member) ((size_t)&((type *)0)->member)
#endif

#ifdef __pk_has_stdbool
#define bool _Bool
#define true 1
#define false 0
#endif

#ifdef __pk_has_stdalign
#define alignas _Alignas
#define alignof _Alignof
#endif

#ifdef __pk_has_stdarg
typedef __builtin_va_list va_list;
#define va_start __builtin_va_start
#define va_arg __builtin_va_arg
#define va_copy __builtin_va_copy
#define va_end __builtin_va_end
#endif

#if defined __pk_has_stdint || defined __pk_has_inttypes
typedef signed char int8_t, int_least8_t;
typedef unsigned char uint8_t, uint_least8_t;
typedef short int16_t, int_least16_t;
typedef unsigned short uint16_t, uint_least16_t;
typedef int int32_t, int_least32_t;
typedef unsigned int uint32_t, uint_least32_t;
typedef long int64_t, int_least64_t;
typedef unsigned long uint64_t, uint_least64_t;
typedef signed char int_fast8_t;
typedef unsigned char uint_fast8_t;
typedef long int_fast16_t, int_fast32_t, int_fast64_t, intptr_t, intmax_t;
typedef unsigned long uint_fast16_t, uint_fast32_t, uint_fast64_t, uintptr_t, uintmax_t;
#define INT8_MAX 127
#define INT8_MIN (-INT8_MAX - 1)
#define UINT8_MAX 255
#define INT8_C(n) n
#define UINT8_C(n) n
#define INT16_MAX 32767
#define INT16_MIN (-INT16_MAX - 1)
#define UINT16_MAX 65535
#define INT16_C(n) n
#define UINT16_C(n) n
#define INT32_MAX 2147483647
#define INT32_MIN (-INT32_MAX - 1)
#define UINT32_MAX 4294967295U
#define INT32_C(n) n
#define UINT32_C(n) n##U
#define INT64_MAX 9223372036854775807L
#define INT64_MIN (-INT64_MAX - 1)
#define UINT64_MAX 18446744073709551615UL
#define INT64_C(n) n##L
#define UINT64_C(n) n##UL
#define INTPTR_MIN INT64_MIN
#define INTPTR_MAX INT64_MAX
#define UINTPTR_MAX UINT64_MAX
#define INTMAX_MIN INT64_MIN
#define INTMAX_MAX INT64_MAX
#define UINTMAX_MAX UINT64_MAX
#define PTRDIFF_MIN INT64_MIN
#define PTRDIFF_MAX INT64_MAX
#define SIZE_MAX UINT64_MAX
#endif

#ifdef __pk_has_inttypes
#define PRId8 "d"
#define PRIi8 "i"
#define PRIu8 "u"
#define PRIx8 "x"
#define PRIX8 "X"
#define PRId16 "d"
#define PRIi16 "i"
#define PRIu16 "u"
#define PRIx16 "x"
#define PRIX16 "X"
#define PRId32 "d"
#define PRIi32 "i"
#define PRIu32 "u"
#define PRIx32 "x"
#define PRIX32 "X"
#define PRId64 "ld"
#define PRIi64 "li"
#define PRIu64 "lu"
#define PRIx64 "lx"
#define PRIX64 "lX"
#define PRIdPTR "ld"
#define PRIiPTR "li"
#define PRIuPTR "lu"
#define PRIxPTR "lx"
#define PRIXPTR "lX"
#define PRIdMAX "ld"
#define PRIiMAX "li"
#define PRIuMAX "lu"
#define PRIxMAX "lx"
#define PRIXMAX "lX"
#endif

#ifdef __pk_has_limits
#define CHAR_BIT 8
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#ifdef __CHAR_UNSIGNED__
#define CHAR_MIN 0
#define CHAR_MAX UCHAR_MAX
#else
#define CHAR_MIN SCHAR_MIN
#define CHAR_MAX SCHAR_MAX
#endif
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-INT_MAX - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295U
#define LONG_MIN (-LONG_MAX - 1)
#define LONG_MAX 9223372036854775807L
#define ULONG_MAX 18446744073709551615UL
#define LLONG_MIN (-LLONG_MAX - 1)
#define LLONG_MAX 9223372036854775807LL
#define ULLONG_MAX 18446744073709551615ULL
#endif

#ifdef __pk_has_float
#define FLT_RADIX 2
#define FLT_MANT_DIG 24
#define FLT_DIG 6
#define FLT_MIN_EXP (-125)
#define FLT_MAX_EXP 128
#define FLT_EPSILON 1.1920928955078125e-7f
#define FLT_MIN 1.1754943508222875e-38f
#define FLT_MAX 3.4028234663852886e+38f
#define DBL_MANT_DIG 53
#define DBL_DIG 15
#define DBL_MIN_EXP (-1021)
#define DBL_MAX_EXP 1024
#define DBL_EPSILON 2.220446049250313e-16
#define DBL_MIN 2.2250738585072014e-308
#define DBL_MAX 1.7976931348623157e+308
#endif

#ifdef __pk_has_assert
void __assert_fail(const char *, const char *, unsigned, const char *);
/* The user's #define NDEBUG comes after this text, so each assert tests whether NDEBUG expands. */
#define __pk_quote(text) #text
#define __pk_expand(text) __pk_quote(text)
#define assert(claim) \
    (sizeof __pk_expand(NDEBUG) != sizeof "NDEBUG" || (claim) \
         ? (void)0 : __assert_fail(#claim, __FILE__, __LINE__, __func__))
#define static_assert _Static_assert
#endif

#ifdef __pk_has_errno
int *__errno_location(void);
#define errno (*__errno_location())
#define EPERM 1
#define ENOENT 2
#define EINTR 4
#define EIO 5
#define EAGAIN 11
#define ENOMEM 12
#define EACCES 13
#define EEXIST 17
#define EINVAL 22
#define EDOM 33
#define ERANGE 34
#define EILSEQ 84
#endif

#ifdef __pk_has_ctype
int isalnum(int), isalpha(int), isblank(int), iscntrl(int), isdigit(int), isgraph(int);
int islower(int), isprint(int), ispunct(int), isspace(int), isupper(int), isxdigit(int);
int tolower(int), toupper(int);
#endif

#ifdef __pk_has_math
#define __pk_one(name) \
    double name(double); float name##f(float); long double name##l(long double);
#define __pk_two(name) \
    double name(double, double); float name##f(float, float); \
    long double name##l(long double, long double);
#define __pk_whole(type, name) type name(double), name##f(float), name##l(long double);
#define __pk_with(name, type) \
    double name(double, type); float name##f(float, type); long double name##l(long double, type);
__pk_one(sin) __pk_one(cos) __pk_one(tan) __pk_one(asin) __pk_one(acos) __pk_one(atan)
__pk_one(sinh) __pk_one(cosh) __pk_one(tanh) __pk_one(asinh) __pk_one(acosh) __pk_one(atanh)
__pk_one(exp) __pk_one(exp2) __pk_one(expm1) __pk_one(log) __pk_one(log2) __pk_one(log10)
__pk_one(log1p) __pk_one(logb) __pk_one(sqrt) __pk_one(cbrt) __pk_one(fabs) __pk_one(erf)
__pk_one(erfc) __pk_one(lgamma) __pk_one(tgamma) __pk_one(ceil) __pk_one(floor) __pk_one(trunc)
__pk_one(round) __pk_one(rint) __pk_one(nearbyint)
__pk_two(pow) __pk_two(atan2) __pk_two(hypot) __pk_two(fmod) __pk_two(remainder) __pk_two(fmin)
__pk_two(fmax) __pk_two(fdim) __pk_two(copysign) __pk_two(nextafter)
__pk_whole(int, ilogb) __pk_whole(long, lround) __pk_whole(long, lrint)
__pk_whole(long long, llround) __pk_whole(long long, llrint)
__pk_whole(int, __fpclassify) __pk_whole(int, __signbit)
__pk_with(frexp, int *) __pk_with(ldexp, int) __pk_with(scalbn, int) __pk_with(scalbln, long)
double fma(double, double, double), modf(double, double *), remquo(double, double, int *);
float fmaf(float, float, float), modff(float, float *), remquof(float, float, int *);
double nan(const char *);
float nanf(const char *);
typedef float float_t;
typedef double double_t;
#define INFINITY (1.0f / 0.0f)
#define NAN (0.0f / 0.0f)
#define HUGE_VAL ((double)INFINITY)
#define HUGE_VALF INFINITY
#define FP_NAN 0
#define FP_INFINITE 1
#define FP_ZERO 2
#define FP_SUBNORMAL 3
#define FP_NORMAL 4
#define fpclassify(x) \
    (sizeof(x) == 4 ? __fpclassifyf(x) : sizeof(x) == 8 ? __fpclassify(x) : __fpclassifyl(x))
#define isnan(x) (fpclassify(x) == FP_NAN)
#define isinf(x) (fpclassify(x) == FP_INFINITE)
#define isfinite(x) (fpclassify(x) > FP_INFINITE)
#define isnormal(x) (fpclassify(x) == FP_NORMAL)
#define signbit(x) (__signbit(x) != 0)
#define M_E 2.71828182845904523536
#define M_LOG2E 1.44269504088896340736
#define M_LOG10E 0.43429448190325182765
#define M_LN2 0.69314718055994530942
#define M_LN10 2.30258509299404568402
#define M_PI 3.14159265358979323846
#define M_PI_2 (M_PI / 2)
#define M_PI_4 (M_PI / 4)
#define M_1_PI 0.31830988618379067154
#define M_2_PI (M_1_PI * 2)
#define M_2_SQRTPI 1.12837916709551257390
#define M_SQRT2 1.41421356237309504880
#define M_SQRT1_2 (M_SQRT2 / 2)
#endif

#ifdef __pk_has_stdio
typedef struct __pk_file FILE;
extern FILE *stdin, *stdout, *stderr;
#define EOF (-1)
#define BUFSIZ 8192
#define SEEK_SET 0
#define SEEK_CUR 1
#define SEEK_END 2
#define _IOFBF 0
#define _IOLBF 1
#define _IONBF 2
int printf(const char *, ...), fprintf(FILE *, const char *, ...);
int sprintf(char *, const char *, ...), snprintf(char *, size_t, const char *, ...);
int vprintf(const char *, __builtin_va_list), vfprintf(FILE *, const char *, __builtin_va_list);
int vsprintf(char *, const char *, __builtin_va_list);
int vsnprintf(char *, size_t, const char *, __builtin_va_list);
int scanf(const char *, ...), fscanf(FILE *, const char *, ...);
int sscanf(const char *, const char *, ...);
int puts(const char *), fputs(const char *, FILE *), putchar(int), putc(int, FILE *);
int fputc(int, FILE *), getchar(void), getc(FILE *), fgetc(FILE *), ungetc(int, FILE *);
char *fgets(char *, int, FILE *);
FILE *fopen(const char *, const char *), *freopen(const char *, const char *, FILE *);
FILE *tmpfile(void);
int fclose(FILE *), fflush(FILE *), feof(FILE *), ferror(FILE *), fseek(FILE *, long, int);
int setvbuf(FILE *, char *, int, size_t), remove(const char *), rename(const char *, const char *);
long ftell(FILE *);
void rewind(FILE *), clearerr(FILE *), perror(const char *), setbuf(FILE *, char *);
size_t fread(void *, size_t, size_t, FILE *), fwrite(const void *, size_t, size_t, FILE *);
#endif

#ifdef __pk_has_stdlib
#define EXIT_SUCCESS 0
#define EXIT_FAILURE 1
#define RAND_MAX 2147483647
typedef struct { int quot, rem; } div_t;
typedef struct { long quot, rem; } ldiv_t;
void *malloc(size_t), *calloc(size_t, size_t), *realloc(void *, size_t);
void *aligned_alloc(size_t, size_t), free(void *);
int posix_memalign(void **, size_t, size_t);
void abort(void), exit(int);
char *getenv(const char *);
int abs(int), atoi(const char *), rand(void), rand_r(unsigned *), system(const char *);
long labs(long), atol(const char *), strtol(const char *, char **, int), random(void);
long long llabs(long long), atoll(const char *), strtoll(const char *, char **, int);
unsigned long strtoul(const char *, char **, int);
unsigned long long strtoull(const char *, char **, int);
double atof(const char *), strtod(const char *, char **), drand48(void);
float strtof(const char *, char **);
void srand(unsigned), srandom(unsigned), srand48(long);
div_t div(int, int);
ldiv_t ldiv(long, long);
void qsort(void *, size_t, size_t, int (*)(const void *, const void *));
void *bsearch(const void *, const void *, size_t, size_t, int (*)(const void *, const void *));
#endif

#ifdef __pk_has_string
void *memcpy(void *, const void *, size_t), *memmove(void *, const void *, size_t);
void *memset(void *, int, size_t), *memchr(const void *, int, size_t);
int memcmp(const void *, const void *, size_t), strcoll(const char *, const char *);
int strcmp(const char *, const char *), strncmp(const char *, const char *, size_t);
int strcasecmp(const char *, const char *), strncasecmp(const char *, const char *, size_t);
size_t strlen(const char *), strnlen(const char *, size_t);
size_t strspn(const char *, const char *), strcspn(const char *, const char *);
char *strcpy(char *, const char *), *strncpy(char *, const char *, size_t);
char *strcat(char *, const char *), *strncat(char *, const char *, size_t);
char *strchr(const char *, int), *strrchr(const char *, int), *strstr(const char *, const char *);
char *strpbrk(const char *, const char *), *strtok(char *, const char *);
char *strtok_r(char *, const char *, char **);
char *strdup(const char *), *strndup(const char *, size_t), *strerror(int);
#endif

#ifdef __pk_has_time
typedef long time_t, clock_t;
typedef int clockid_t;
struct timespec { time_t tv_sec; long tv_nsec; };
#define CLOCKS_PER_SEC 1000000L
#define CLOCK_REALTIME 0
#define CLOCK_MONOTONIC 1
#define TIME_UTC 1
time_t time(time_t *);
clock_t clock(void);
double difftime(time_t, time_t);
int clock_gettime(clockid_t, struct timespec *), timespec_get(struct timespec *, int);
int nanosleep(const struct timespec *, struct timespec *);
#endif
