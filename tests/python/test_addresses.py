"""Arrays whose address is out: how long they live, and what they cost."""

import time

import numpy as np
import pytest

import polykern as pk

SOURCE = """__device__ float *saved;
struct Node { float *data; };
__global__ void keep(float **table, float *x) { table[0] = x; }
__global__ void keep_both(float **table, float *x, float *y) { table[0] = x; table[1] = y; }
__global__ void keep_in_struct(Node *node, float *x) { node->data = x; }
__global__ void keep_in_halves(unsigned *to, float *x) {
    to[0] = (unsigned long long)x; to[1] = (unsigned long long)x >> 32; }
__global__ void keep_in_variable(float *x) { saved = x; }
__global__ void fetch(float **table) { table[0] = saved; }
__global__ void pass(float **from, float **to) { to[0] = from[0]; }
__global__ void link(long long *a, long long *b) { a[0] = (long long)b; b[0] = (long long)a; }
__global__ void bump(void *table, int at, float *out) { *out = ++((float **)table)[at][0]; }
__global__ void twice(float *x) { *x *= 2; }
__global__ void heap(const float *x, float *out) {
    float *p = (float *)malloc(4); *(volatile float *)p = *x;
    *out = *(volatile float *)p; free(p); }
struct Step { __device__ virtual void run(const float *x, float **to) { *to = (float *)x; } };
__global__ void keep_virtually(float **table, float *x) {
    Step step; Step *volatile chosen = &step; chosen->run(x, table); }
__device__ float first(const float *x, int, int) { return *x; }
__device__ float (*reader)(const float *, int, int) = first;
__global__ void indirect(const float *x, float *out) { *out = reader(x, 0, 0); }
__global__ void checked(float *x, float **table) { assert(x); table[0] = x; *table[1] = 1; }
struct Ref { Node *node; };
__global__ void keep_by_value(Ref r, float *x) { r.node->data = x; }
__global__ void copy_struct(const Node *from, Node *to) { *to = *from; }
__global__ void keep_encoded(long long *to, float *x) { *to = ~(long long)x; }
__global__ void decode(const long long *from, long long *to) { *to = ~*from; }
__global__ void keep_on_heap(float ***to, float *x) { *(*to = (float **)malloc(8)) = x; }
__global__ void fetch_from_heap(float ***from, float **to) { *to = **from; }
__global__ void keep_shifted(float **table, float *x) { table[0] = x - 1; }
__global__ void unshift(float **from, float **to) { to[0] = from[0] + 1; }
__global__ void pop(long long *head) {
    long long *node = (long long *)*head; *head = *node; *node = 0; }
__global__ void counted(float **table, long long *n, float *x) { *table = x; ++*n; }
__global__ void keep_and_follow(float **table, float *x, float *out) {
    *table = x; *out = *table[1]; }
__global__ void misaligned(const float *x, int *out) { *out = (size_t)x & 15; }
__global__ void through_shared(const float *x, long long *out, int n) {
    __shared__ const float *p[2]; __shared__ int s[32];
    p[n & 1] = x; s[threadIdx.x] = n; __syncthreads(); *out = s[n & 31] + p[n >> 1 & 1][0]; }
__global__ void index_of(const float *x, long long *out) {
    const float *p = x; while (*p != 1) p++; *out = p - x; }
"""
MIB = 1 << 18  # floats


class Machine:
    def __init__(self, context):
        self.context, self.module = context, context.buildmodule(SOURCE)
        self.out = context.eval("float[1]")

    def __getattr__(self, name):
        launch = self.__dict__[name] = self.module.kernel(name)(1, 1)
        return launch

    def ones(self, count=32):
        return self.context.array(np.ones(count, "f"))

    def table(self, count=2):
        return self.context.DeviceArray("long", count)

    def assert_still_there(self, table, at=0):
        """Whatever was freed goes to the victims."""
        self.context.synchronize()
        victims = [self.context.fill(self.context.eval("float[32]"), 5) for _ in range(8)]
        self.bump(table, at, self.out)
        assert self.out[0] == 2
        assert [(victim + 0)[0] for victim in victims] == [5] * 8


@pytest.fixture(scope="module")
def m():
    with pk.Context() as context:
        yield Machine(context)


@pytest.fixture(scope="module")
def small():
    with pk.Context(memory_limit="8M") as context:
        yield Machine(context)


@pytest.mark.parametrize(
    "kernel, type_",
    [("keep", "long"), ("keep_in_struct", "uint8"), ("keep_in_struct", "float")]
    + [("keep_in_halves", "uint32"), ("keep_virtually", "long")],
)
def test_an_array_lives_while_another_holds_its_address(m, kernel, type_):
    table = m.context.DeviceArray(type_, 8)
    getattr(m, kernel)(table, m.ones())
    m.assert_still_there(table)


def test_a_variable_holds_an_address(m):
    m.keep_in_variable(m.ones())
    m.context.synchronize()
    table = m.table()
    m.fetch(table)
    m.assert_still_there(table)


def by_kernel(m, table, other):
    getattr(m, "pass")(table, other)


MOVES = {
    "kernel": by_kernel,
    "copy": lambda m, table, other: other.copyFrom(table),
    "operation": lambda m, table, other: m.context.add(table, 0, other),
    "element": lambda m, table, other: other.__setitem__(0, table[0]),
    "NumPy": lambda m, table, other: other.copyFrom(np.asarray(table)),
}


@pytest.mark.parametrize("move", MOVES)
def test_an_address_is_followed_to_the_next_array(m, move):
    table, other = m.table(), m.table()
    m.keep(table, m.ones())
    MOVES[move](m, table, other)
    del table
    m.assert_still_there(other)


@pytest.mark.parametrize("type_", ["uint8", "int32", "float"])
@pytest.mark.parametrize("by_operation", [False, True])
def test_an_address_is_followed_in_a_copy_of_a_struct(m, type_, by_operation):
    first, second = (m.context.DeviceArray(type_, 8) for _ in range(2))
    m.keep_in_struct(first, m.ones())
    m.context.copy(first, second) if by_operation else m.copy_struct(first, second)
    del first
    m.assert_still_there(second)


def test_an_address_is_stored_through_a_pointer_that_the_host_gave(m):
    node = m.context.eval("float[4]")
    m.keep_by_value(np.uint64(node.pointer).tobytes(), m.ones())
    m.assert_still_there(node)


@pytest.mark.parametrize("is_imported", [False, True])
def test_another_library_may_keep_what_is_stored_in_its_memory(is_imported):
    with pk.Context(backend="cpu") as context:
        m = Machine(context)
        tensor = np.zeros(2, np.int64) if is_imported else np.from_dlpack(m.table())
        m.keep(context.from_dlpack(tensor), m.ones())
        m.assert_still_there(context.array(tensor))


# Each is given a lasting table, and an array for that round alone.
ROUNDS = {
    "one slot": lambda m, lasting, x: m.keep(lasting, x),
    "variable": lambda m, lasting, x: m.keep_in_variable(x),
    "counter": lambda m, lasting, x: m.counted(m.table(), lasting, x),
    "lasting pointee": lambda m, lasting, x: (t := m.table(), m.link(t, lasting), m.keep(t, x)),
    "following": lambda m, lasting, x: m.keep_and_follow(lasting, x, m.out),
    "alignment": lambda m, lasting, x: m.misaligned(x, m.count),
    "shared memory": lambda m, lasting, x: m.through_shared(x, lasting, 8),
}


@pytest.mark.parametrize("kind", ROUNDS)
def test_a_loop_keeps_no_array_whose_address_is_gone(small, kind):
    lasting, small.count = small.table(), small.context.eval("int[2]")
    lasting[1] = small.table().pointer
    for _ in range(20):
        ROUNDS[kind](small, lasting, small.ones(MIB))
    small.context.synchronize()


@pytest.mark.parametrize("synchronizes", [False, True])
def test_such_arrays_go_before_memory_runs_out(synchronizes):
    with pk.Context() as context:
        m = Machine(context)
        table, addresses = m.table(), set()
        for _ in range(600):
            m.keep(table, m.ones(1024))
            addresses.add(context.bitwise_xor(table, 1 << 62)[0])
            context.synchronize() if synchronizes else None
        assert len(addresses) < 300
        m.assert_still_there(table)


@pytest.mark.parametrize(
    "keep, fetch",
    [("keep", "pass"), ("keep_in_halves", "pass"), ("keep_shifted", "unshift")]
    + [("keep_encoded", "decode"), ("keep_on_heap", "fetch_from_heap")],
)
def test_a_search_loses_no_address(small, keep, fetch):
    table = small.context.eval("uint32[2]") if keep == "keep_in_halves" else small.table()
    getattr(small, keep)(table, small.ones())
    test_a_loop_keeps_no_array_whose_address_is_gone(small, "one slot")
    if fetch != "pass":
        table, stored = small.table(), table
        getattr(small, fetch)(stored, table)
    small.assert_still_there(table)


def test_a_search_follows_addresses_that_kernels_moved_unseen(small):
    head, node = small.table(), small.table()
    small.link(head, node)
    small.keep(node, small.ones())
    del node
    small.pop(head)
    test_a_loop_keeps_no_array_whose_address_is_gone(small, "one slot")
    small.assert_still_there(head)


def test_an_array_goes_with_its_last_holder(small):
    lasting = small.ones()
    for _ in range(40):
        table = small.table()
        small.keep_both(table, small.ones(MIB), lasting)
        small.bump(table, 0, small.out)
        assert small.out[0] == 2


def test_arrays_that_hold_each_other_go_together(small):
    for _ in range(40):
        small.link(small.table(MIB // 2), small.table(MIB // 2))
    small.context.synchronize()


def test_an_array_can_be_evicted_again_once_its_holder_has_gone(small):
    arrays = []
    for _ in range(20):
        arrays.append(small.ones(MIB))
        table = small.table()
        small.keep(table, arrays[-1])
        small.bump(table, 0, small.out)
    assert [a[0] for a in arrays] == [2] * 20


@pytest.mark.parametrize("kernel", ["heap", "indirect", "index_of"])
def test_a_kernel_that_stores_no_address_keeps_no_argument(small, kernel):
    out = small.table() if kernel == "index_of" else small.out
    for _ in range(20):
        getattr(small, kernel)(small.ones(MIB), out)
    assert out[0] == (kernel != "index_of")


def test_a_string_literal_holds_no_address(small):
    for _ in range(20):
        table = small.table()
        table[1] = small.out.pointer
        small.checked(small.ones(MIB), table)
    assert small.out[0] == 1


def test_many_escaped_arrays_keep_the_sequential_result():
    random = np.random.default_rng(1)
    with pk.Context() as context:
        m = Machine(context)
        arrays, model = [m.ones(1) for _ in range(60)], [1] * 60
        table = context.array(np.array([a.pointer for a in arrays]))
        for action, i in random.integers([8, 60], size=(3000, 2)):
            if action < 3:
                m.bump(table, i, m.out)
                model[i] += 1
            elif action == 3 and model[i] < 1000:
                m.twice(arrays[i])
                model[i] *= 2
            elif action == 4:
                arrays[i][0] = model[i] = 3
            elif action == 5:
                arrays[i].free()
                arrays[i], model[i] = m.ones(1), 1
                table[i] = arrays[i].pointer
            else:
                assert arrays[i][0] == model[i]
        assert [a[0] for a in arrays] == model


def test_the_cpu_refuses_an_address_in_a_freed_array_among_many():
    with pk.Context(backend="cpu") as context:
        m = Machine(context)
        arrays = [m.ones(4096) for _ in range(40)]
        table = context.array(np.array([a.pointer for a in arrays]))
        m.bump(table, 0, m.out)
        m.bump(table, 0, m.out)
        arrays[0].free()
        assert m.out[0] == 3
        m.bump(table, 0, m.out)
        with pytest.raises(pk.FaultError, match="read out of bounds"):
            context.synchronize()


def test_a_launch_costs_no_more_for_arrays_whose_pointer_was_read():
    with pk.Context() as context:
        m = Machine(context)
        table = m.table()

        def cost_with(more):
            for _ in range(more):
                table[0] = m.ones(1).pointer
            times = []
            for _ in range(5):
                began = time.process_time()
                for _ in range(100):
                    m.bump(table, 0, m.out)
                context.synchronize()
                times.append(time.process_time() - began)
            return min(times)

        few = cost_with(50)
        assert cost_with(5000) < 5 * few
