"""What a launch counts as doing to the arrays in its records and lists, and to all others."""

import gc
import random
import re
import time

import numpy as np
import pytest
from conftest import default_backend
from timing import repeat_until

import polykern as pk

SOURCE = """
struct Abc { int *a, *b, *c; int n; size_t step; };
struct Many { int *p[3]; int sizes[4]; float weights[4]; size_t starts[4]; };
struct Large { int *p[100]; int sizes[100]; char tag; };
struct Bytes { char *p[2]; size_t starts[2]; };
struct Hidden { int *p[2]; size_t address; };
struct Item { const int *from; int *to; int n; };
struct Tree { const int *from; int *to; const Tree *left, *right; };
__device__ __noinline__ void add_up(const Abc *s) { *s->b = *s->a + s->c[s->step]; }
__global__ void fields(Abc s) { s.b[threadIdx.x * s.step] = *s.a + s.c[s.n]; }
__global__ void either(Abc s, int *d) { *(s.n ? s.b : d) = 7; }
__global__ void pointed_to(const Abc *s) { *s->b = *s->a + s->c[s->n]; }
__global__ void in_a_call(const Abc *s) { add_up(s); }
__global__ void cast_away(Item s) { *(int *)s.from = *s.to; }
__global__ void items(const Item *all, int count) {
    for (int i = 0; i < count; i++) all[i].to[all[i].n] = *all[i].from + all[i].n; }
__global__ void descend(const Tree *t) {
    for (; t; t = t->right) *t->to = *t->from; }
__global__ void traverse(const Tree *t) {
    const Tree *stack[32] = {t};
    for (int n = 1; n--;)
        if ((t = stack[n])) *t->to += *t->from, stack[n++] = t->left, stack[n++] = t->right; }
__global__ void keep_branch(const Tree *t, const Tree **out) { *out = t->right->right; }
__global__ void use_branch(const Tree **saved, int *out) { *out = ++*(*saved)->left->to; }
__global__ void lists(const int *const *from, int **to) { *to[blockIdx.x] = *from[blockIdx.x]; }
__global__ void indexed(Many s, int *out, int i) {
    *out = s.p[i][s.sizes[i] + s.starts[i]] * s.weights[i]; }
__global__ void large(Large s, int *out, int i) { *out = s.p[i][s.sizes[i]]; }
__global__ void constant(const __grid_constant__ Many s, int i) { s.p[i][s.sizes[i]] = 7; }
__global__ void changed(Many s, int **other, int i) { s.p[i] = *other; *s.p[s.sizes[0]] = 7; }
__global__ void before(Hidden s, int i) { *((int **)&s)[i] = 7; }
__global__ void by_offset(Bytes s, char **raw, int i) { (*raw)[((size_t *)&s)[i]] = 7; }
__global__ void chase(Abc s) { **(int **)s.a = 7; }
__global__ void keep(Abc s, int **out) { *out = s.b; }
__global__ void keep_in_pieces(const Abc *s, int *out, int n) {
    for (int i = 0; i < n; i++) out[i] = ((const int *)s)[i + 2]; }
__global__ void keep_list(int **list, int ***out) { *out = list; }
__global__ void use(int **saved, int *out) { *out = ++**saved; }
__global__ void use_list(int ***saved, int *out) { *out = ++*(*saved)[1]; }
__global__ void overrun(Item s, int **rows) { s.to[s.n] = 1; rows[1][*s.from] = 1; }
__global__ void mix(const Item *all, const int *const *terms, Item last) {
    for (int i = 0; i < 2; i++) all[i].to[all[i].n] = (3 * *all[i].from + *terms[i]) % 1009;
    last.to[last.n] = (*last.from + last.to[0] + 1) % 1009; }
"""


@pytest.fixture(scope="module")
def module(cu):
    return cu.buildmodule(SOURCE)


def many(arrays):
    return {"p": arrays, "sizes": [0] * 4, "weights": [1] * 4, "starts": [0] * 4}


def tree(depth, source, to):
    """It has 2 ** depth - 1 records."""
    branch = tree(depth - 1, source, to) if depth > 1 else None
    return {"from": source, "to": to, "left": branch, "right": branch}


# Each gives the kernel's arguments from the arrays a, b, c and d. The address of e has been taken.
CASES = {
    "fields": ("fields", lambda a, b, c, d, e: [(a, b, c, 0, 1)], "rwr--"),
    "a choice": ("either", lambda a, b, c, d, e: [(a, b, None, 1, 0), d], "rw-w-"),
    "a pointer to a record": ("pointed_to", lambda a, b, c, d, e: [[(a, b, c, 0, 1)]], "rwr--"),
    "a call": ("in_a_call", lambda a, b, c, d, e: [[(a, b, c, 0, 1)]], "rwr--"),
    "const cast away": ("cast_away", lambda a, b, c, d, e: [(a, b, 0)], "wr---"),
    "a loop over records": ("items", lambda a, b, c, d, e: [[(a, b, 0), (c, d, 1)], 2], "rwrw-"),
    "a tree": ("descend", lambda a, b, c, d, e: [[(c, d, None, tree(7, a, b))]], "rwrw-"),
    "lists": ("lists", lambda a, b, c, d, e: [[a, c], [b]], "rwr--"),
    "an index": ("indexed", lambda a, b, c, d, e: [many([a, b, c]), d, 1], "rrrw-"),
    "an index into much": (
        "large",
        lambda a, b, c, d, e: [([a, b] * 50, [0] * 100, 0), d, 1],
        "rr-w-",
    ),
    "an index in place": ("constant", lambda a, b, c, d, e: [many([a, b, None]), 1], "ww---"),
    "a field that is changed": (
        "changed",
        lambda a, b, c, d, e: [many([a, b, c]), np.array([e]), 0],
        "www-w",
    ),
    "an address that is not used": ("either", lambda a, b, c, d, e: [(e, b, c, 1, 0), d], "-wrw-"),
    "an address that is read": ("fields", lambda a, b, c, d, e: [(e, b, c, 0, 1)], "-wr-w"),
    "an address that is written": ("fields", lambda a, b, c, d, e: [(a, e, c, 0, 1)], "w-w-w"),
    "an address in a list": ("lists", lambda a, b, c, d, e: [[a], [e, b]], "ww--w"),
    "an address in an integer": ("before", lambda a, b, c, d, e: [([a, b], e), 2], "ww--w"),
    "an address in an array": (
        "chase",
        lambda a, b, c, d, e: [(np.array([e]).view("i4"), b, c, 0, 0)],
        "-ww-w",
    ),
    "an offset from an address": (
        "by_offset",
        lambda a, b, c, d, e: [([None, None], [4, 4]), np.array([e]), 2],
        "----w",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_each_array_has_the_access_that_the_code_shows(cu, module, case):
    name, arguments, expected = CASES[case]
    arrays = [cu.eval("int[2]") for _ in "abcde"]
    address = arrays[4].pointer
    recording = cu.record()
    for array, letter in zip(arrays, "abcde", strict=True):
        recording.name(array, letter)
        array.copyFrom(np.zeros(2, "i4"))
    module.kernel(name)(1, 1)(*arguments(*arrays[:4], address))
    dag = recording.stop().dag()
    hazards = re.findall(r'-> n\d+ \[label="([a-e])\\n(read|write) after', dag)
    found = {letter: hazard[0] for letter, hazard in sorted(hazards)}
    assert "".join(found.get(letter, "-") for letter in "abcde") == expected, dag
    for array, access in zip(arrays, expected, strict=True):
        assert access == "w" or array.tolist() == [0, 0]
        array.free()


@pytest.mark.parametrize("how", ["keep", "keep_in_pieces", "keep_list", "keep_branch"])
def test_an_array_whose_address_the_kernel_stores_lives_on(cu, module, how):
    saved, out = cu.eval("long[1]"), cu.eval("int[1]")
    x = cu.full(1 << 20, 41, "int32")
    fields = (None, x, None, 0, 0)
    arguments = {
        "keep": (fields, saved),
        "keep_in_pieces": ([fields], saved.view("int32"), 2),
        "keep_list": ([None, x], saved),
        "keep_branch": (tree(4, None, x), saved),
    }
    module.kernel(how)(1, 1)(*arguments[how])
    del x, fields, arguments
    gc.collect()
    for _ in range(3):
        cu.full(1 << 20, -1, "int32").sum().item()
    module.kernel({"keep_list": "use_list", "keep_branch": "use_branch"}.get(how, "use"))(1, 1)(
        saved, out
    )
    assert out[0] == 42


def test_a_large_tree_is_quick_though_inference_loses_track_of_it(cu, module):
    one, total = cu.ones(1, "int32"), cu.eval("int[1]")
    module.kernel("traverse")(1, 1)(tree(1, one, total))
    start = time.thread_time()
    module.kernel("traverse")(1, 1)(tree(10, one, total))
    assert time.thread_time() - start < 5
    assert total[0] == 1024


@pytest.mark.parametrize(
    ("n", "index", "name"), [(2, 0, "parameter 1 's.to'"), (0, 3, r"parameter 2 'rows\[1\]'")]
)
def test_the_cpu_names_the_field_that_was_overrun(n, index, name):
    with pk.Context(backend="cpu", check="strict") as ctx:
        source, to, row = ctx.full(1, index, "int32"), ctx.eval("int[2]"), ctx.eval("int[3]")
        ctx.buildmodule(SOURCE).kernel("overrun")(1, 1)((source, to, n), [to, row])
        with pytest.raises(pk.Error, match=f"wrote out of bounds.* of {name}, which has"):
            ctx.synchronize()


@pytest.mark.parametrize(
    "options",
    [{}, {"devices": 3, "device_policy": "round-robin"}, {"memory_limit": "12M"}],
    ids=["one device", "three devices", "eviction"],
)
def test_random_loops_give_the_sequential_result(options):
    rng = random.Random(1)
    with pk.Context(backend=default_backend(), **options) as ctx:
        mix = ctx.buildmodule(SOURCE).kernel("mix")(1, 1)
        length = 1 << 18 if "memory_limit" in options else 4
        arrays = [ctx.eval(f"int[{length}]") for _ in range(20)]
        model = [[0, 0] for _ in arrays]

        def launch(picked, places):
            a, m = [arrays[i] for i in picked], [model[i] for i in picked]
            mix([(a[0], a[1], places[0]), (a[2], a[3], places[1])], a[4:6], (*a[6:], places[2]))
            for i in range(2):
                m[2 * i + 1][places[i]] = (3 * m[2 * i][0] + m[4 + i][0]) % 1009
            m[7][places[2]] = (m[6][0] + m[7][0] + 1) % 1009

        def add(i):
            arrays[i] += 1
            model[i] = [value + 1 for value in model[i]]

        for _ in range(6):
            body = [(rng.choices(range(20), k=8), rng.choices((0, 0, 1), k=3)) for _ in range(4)]
            added, read = rng.randrange(20), rng.randrange(20)
            for _ in range(3 if length > 4 else 25):
                for step in body:
                    launch(*step)
                add(added)
                assert arrays[read][0] == model[read][0]

        def is_replayed():
            for step in body * 5:
                launch(*step)
            ctx.synchronize()
            return ctx.stats()["replayed"]

        if not options:
            repeat_until(is_replayed)
        assert [array[:2].tolist() for array in arrays] == model
        assert length == 4 or ctx.stats()["bytes_evicted"]
