/* replay.c: drives a target without libFuzzer: the given files, then seeded mutations of them.
 *
 * Each input is written to KEEP before it runs, so the one that fails is left there. */
#include "mutate.h"
#include "target.h"

#include "compile/image/image.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { ROOM_TO_GROW = 4096, MAX_CHANGES = 3 };

static fuzz_input read_seed(const char *path)
{
    text contents = {0};
    text_add(&contents, "");
    REQUIRE(image_read_file(path, &contents) == PK_OK);
    return (fuzz_input){(uint8_t *)contents.data, contents.length, contents.length};
}

static fuzz_input with_room(const fuzz_input *input)
{
    size_t capacity = input->size + ROOM_TO_GROW;
    fuzz_input copy = {malloc(capacity), input->size, capacity};
    REQUIRE(copy.data);
    memcpy(copy.data, input->data, input->size);
    return copy;
}

static void run(const fuzz_input *input, int keep)
{
    REQUIRE(pwrite(keep, input->data, input->size, 0) == (ssize_t)input->size);
    REQUIRE(ftruncate(keep, (off_t)input->size) == 0);
    uint8_t *exact = fuzz_copy(input->data, input->size);
    LLVMFuzzerTestOneInput(exact, input->size);
    free(exact);
}

static void run_mutation(const fuzz_input *seeds, int count, uint32_t number, int keep)
{
    random_source random = random_seeded(number);
    fuzz_input input = with_room(&seeds[number % (uint32_t)count]);
    for (int64_t changes = 1 + random_below(&random, MAX_CHANGES); changes; changes--) {
        const fuzz_input *other = &seeds[random_below(&random, count)];
        fuzz_mutate(&input, random_below(&random, 2) ? other : &input, &random);
    }
    run(&input, keep);
    free(input.data);
}

int main(int argc, char **argv)
{
    if (argc < 4) {
        fprintf(stderr, "usage: %s MUTATIONS KEEP FILE...\n", argv[0]);
        return 2;
    }
    uint32_t mutations = (uint32_t)strtoul(argv[1], NULL, 10);
    int count = argc - 3, keep = open(argv[2], O_WRONLY | O_CREAT | O_CLOEXEC, 0644);
    fuzz_input *seeds = calloc((size_t)count, sizeof *seeds);
    REQUIRE(keep >= 0 && seeds);
    fprintf(stderr, "An input that fails is left in %s\n", argv[2]);
    for (int i = 0; i < count; i++) {
        seeds[i] = read_seed(argv[3 + i]);
        run(&seeds[i], keep);
    }
    for (uint32_t number = 0; number < mutations; number++)
        run_mutation(seeds, count, number, keep);
    fprintf(stderr, "%d files and %u mutations passed\n", count, mutations);
    for (int i = 0; i < count; i++)
        free(seeds[i].data);
    free(seeds);
    close(keep);
    return unlink(argv[2]) != 0;
}
