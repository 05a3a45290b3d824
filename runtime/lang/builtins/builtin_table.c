/* builtin_table.c: the table of general builtins, and the functions too short for their own
 * file. */
#include "hostfn/hostfn.h"
#include "kernel/bind_kernel.h"
#include "lang/builtin.h"
#include "lang/builtins/device_array.h"
#include "lang/builtins/npy.h"
#include "lang/builtins/string_tools.h"
#include "lang/console.h"
#include "lang/map/map.h"

static pk_status builtin_getoptions(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)args, (void)count;
    return options_as_grcuda(l->sched->options, out);
}

static pk_status builtin_len(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l, (void)count;
    int64_t length;
    TRY(pk_length(args[0], &length));
    *out = pk_int(length);
    return PK_OK;
}

static pk_status builtin_shred(lang *l, const pk_value *args, size_t count, pk_value *out)
{
    (void)l, (void)count;
    return shred_new(args[0], out);
}

static const builtin_def builtin_table[] = {
    /* name, minimum and maximum argument count, help, function, members */
    {"DeviceArray", 1, SIZE_MAX, "makes an array of zeros from a type, sizes and an order",
     device_array_new, device_array_members},
    {"bindkernel", 2, 3, "loads a kernel from a bundle, PTX, a cubin or a fatbin",
     .in_kernels = bind_kernel},
    {"buildkernel", 2, 4, "compiles a kernel from CUDA source", .in_kernels = kernel_build},
    {"buildmodule", 1, 2, "compiles and links CUDA sources whose kernels share variables",
     .in_kernels = kernel_build_module},
    {"Texture", 1, SIZE_MAX, "lets a kernel sample an array, as a cudaTextureObject_t",
     builtin_texture,
     .parameters =
         "array, filter='point', address='clamp', normalized=false, border=nil, read=nil, "
         "channels=nil, geometry=nil"},
    {"Surface", 1, SIZE_MAX, "lets a kernel read and write an array, as a cudaSurfaceObject_t",
     builtin_surface, .parameters = "array, channels=nil, geometry=nil"},
    {"TensorMap", 1, SIZE_MAX, "lets a kernel copy boxes of an array, as a CUtensorMap",
     builtin_tensor_map,
     .parameters = "array, box, swizzle=0, fill='zero', element_strides=nil, l2_promotion=0"},
    {"bind", 2, 3, "binds a host function of a shared library", .in_kernels = host_bind},
    {"bindall", 3, 3, "binds everything in a NIDL file into a namespace", bindall},
    {"buildfunction", 2, 2, "compiles a host function from C source", .in_kernels = host_build},
    {"Map", 1, SIZE_MAX, "wraps a function, and computes its arguments from specs", map_function,
     map_members},
    {"shred", 1, 1, "presents a sequence of records as a record of sequences", builtin_shred},
    {"record", 0, 0, "starts a recording of the schedule, with its DAG, timeline and summary",
     record_start},
    {"getoptions", 0, 0, "gives the current options, under GrCUDA's names", builtin_getoptions},
    {"len", 1, 1, "gives the length of a list or an array", builtin_len},
    {"print", 0, SIZE_MAX, "writes its arguments on one line", console_print},
    {"show", 1, 1, "draws a vector as a plot, or a matrix as a heat map", show_array},
    {"load", 1, 2, "reads an array from a .npy file, or a record of them from .npz or .safetensors",
     array_file_load},
    {"save", 2, 2,
     "writes a file, given its path and an array for .npy, or arrays by name for .safetensors",
     array_file_save},
    {"savez", 1, SIZE_MAX, "writes a .npz file, given its path and arrays", npz_save},
    {"savez_compressed", 1, SIZE_MAX, "is savez with compression", npz_save_compressed},
    {"input", 0, 0, "gives the next line of standard input, or nil at its end", console_input},
    {"str", 0, SIZE_MAX, "joins its arguments into one string", strings_join},
    {"number", 1, 1, "reads a number from a string", strings_number},
    {"fail", 1, SIZE_MAX, "raises an error, with its arguments as the message", strings_fail},
    {"help", 0, 1, "describes a builtin or a value, or lists the builtins", help_print},
    {NULL},
};

const builtin_def *const root_tables[] = {builtin_table, namespace_table, runtime_table, NULL};
