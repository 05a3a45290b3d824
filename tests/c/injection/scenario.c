#include "injection/scenario.h"

#include "support/fake_driver.h"
#include "support/stand_in.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

enum { MAX_KEPT = 512, MAX_ERRORS = 4, MAX_FILES = 64 };
typedef enum { BEGIN, BEGIN_AGAIN, GIVE_UP } turn;

pk_context *context;

static struct {
    scenario_job job;
    jmp_buf start;
    bool was_armed, has_lost_a_launch;
    unsigned errors;
    void (*at_end)(void);
    size_t kept_count, text_count;
    pk_value kept[MAX_KEPT];
    uint64_t printed;
} now;

static bool is_baseline(void)
{
    return now.job.plan.nth == 0;
}

void scenario_arm(void)
{
    if (!now.was_armed)
        failure_arm(now.job.plan);
    now.was_armed = true;
}

pk_value scenario_keep(pk_value value)
{
    assert_true(now.kept_count < MAX_KEPT);
    return now.kept[now.kept_count++] = value;
}

void scenario_at_end(void (*check)(void))
{
    now.at_end = check;
}

/* ---- Errors ---- */

void scenario_accept_error(pk_status status, const char *call)
{
    const char *message = pk_last_error();
    bool is_clear = false;
    bool is_refusal = status == PK_ERR_FAULT && strstr(message, "refused an earlier launch");
    if (now.job.plan.mode == STICKY)
        is_clear = status == PK_ERR_FAULT && strstr(message, "illegal memory access");
    else if (status == PK_ERR_MEMORY || status == PK_ERR_IO || status == PK_ERR_FAULT)
        is_clear = strstr(message, "memory") || is_refusal;
    else if (status == PK_ERR_DRIVER)
        is_clear = strstr(message, "unknown error");
    if (!is_clear || !failure_has_occurred())
        fail_msg("%s gave status %d: %s", call, status, message);
    now.has_lost_a_launch |=
        status == PK_ERR_FAULT && now.job.plan.mode != STICKY &&
        (is_refusal || strstr(message, "a launch failed") || !now.job.scenario->gpu_count);
}

bool scenario_must_repeat(pk_status status, const char *call)
{
    if (status == PK_OK)
        return false;
    scenario_accept_error(status, call);
    if (++now.errors > MAX_ERRORS)
        fail_msg("%s goes on failing: %s", call, pk_last_error());
    if (now.job.plan.mode == PERMANENTLY || now.job.plan.mode == STICKY)
        longjmp(now.start, GIVE_UP);
    failure_disarm();
    now.printed = 0;
    if (now.has_lost_a_launch)
        longjmp(now.start, BEGIN_AGAIN);
    return true;
}

/* ---- Texts ---- */

static pk_status note_printed(void *user, const char *text, size_t length)
{
    (void)user;
    now.printed = XXH3_64bits_withSeed(text, length, now.printed);
    return PK_OK;
}

void scenario_expect_baseline_text(const char *text, const char *source)
{
    assert_true(now.text_count < MAX_TEXTS);
    uint64_t *usual = &now.job.baseline->text_hashes[now.text_count++];
    uint64_t hash = XXH3_64bits_withSeed(text, strlen(text), now.printed);
    now.printed = 0;
    if (is_baseline())
        *usual = hash;
    else if (*usual != hash)
        fail_msg("%s gave or printed another text than the baseline: %s", source, text);
}

/* ---- The context ---- */

static void release_kept(void)
{
    if (now.at_end)
        now.at_end();
    now.at_end = NULL;
    while (now.kept_count)
        pk_release(now.kept[--now.kept_count]);
}

static void close_context(void)
{
    release_kept();
    pk_status status = pk_close(context);
    context = NULL;
    if (status != PK_OK)
        scenario_accept_error(status, "pk_close");
}

void scenario_open(void)
{
    static const pk_hooks hooks = {sizeof hooks, .print = note_printed};
    const scenario *s = now.job.scenario;
    const char *options[4 + MAX_OPTIONS + 1] = {s->gpu_count ? "backend=cuda" : "backend=cpu",
                                                "cpu_compiler=libtcc", "cache=on",
                                                "cache_dir=cache"};
    memcpy((void *)(options + 4), (const void *)s->options, sizeof s->options);
    /* Beginning again is to show that the same context still works. */
    if (!context)
        MUST(pk_open(options, &hooks, &context));
    stand_in_adapt(context);
}

/* ---- Leaks ---- */

static int open_files(void)
{
    int count = 0;
    for (int file = 0; file < MAX_FILES; file++)
        count += fcntl(file, F_GETFD) >= 0;
    return count;
}

static void assert_no_leak(void)
{
    pk_fail(PK_OK, ""); /* so that every run ends with one message */
    block_counts left = allocator_live_blocks();
    for (size_t i = 0; i < left.site_count; i++) {
        const char *site = left.sites[i].address;
        size_t *lasting = blocks_from_site(&now.job.baseline->lasting, site);
        if (left.sites[i].blocks <= *lasting)
            continue;
        Dl_info place = {0};
        if (is_baseline())
            *lasting = left.sites[i].blocks;
        else if (dladdr(site, &place))
            fail_msg("%zu blocks leak; `addr2line -fie %s %#tx` says from where",
                     left.sites[i].blocks - *lasting, place.dli_fname,
                     site - 1 - (char *)place.dli_fbase);
    }
}

void scenario_run(void *data)
{
    now.job = *(scenario_job *)data;
    const scenario *s = now.job.scenario;
    const int files = open_files();
    /* Even with no GPU, so that the machine's own driver never starts, and opens files. */
    fake_driver_install((fake_machine){s->gpu_count, .memory_bytes = s->gpu_bytes,
                                       .allows_peer_access = s->has_peers})
        ->inject = failure_of_driver_call;
    allocator_watch();
    if (setjmp(now.start) != GIVE_UP) {
        release_kept();
        now.text_count = 0;
        now.has_lost_a_launch = false;
        if (s->run)
            s->run();
        else
            script_run(s->script);
    }
    close_context();
    failure_disarm();
    if (is_baseline())
        now.job.baseline->calls = failure_calls();
    assert_no_leak();
    assert_int_equal(open_files(), files);
    if (s->gpu_count)
        fake_driver_assert_clean();
    _exit(0); /* A sanitizer's own search for leaks would take longer than the run. */
}
