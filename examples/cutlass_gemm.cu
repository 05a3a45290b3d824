// D = A * B^T by CUTLASS 3, for sm_90a. One warp group loads tiles through tensor maps, and another
// multiplies them with wgmma. A is m x k and B is n x k, in half precision. cutlass_gemm.py runs
// it.
#include <cuda.h>
#include <cutlass/cutlass.h>
#include <cutlass/epilogue/collective/default_epilogue.hpp>
#include <cutlass/epilogue/collective/detail.hpp>
#include <cutlass/epilogue/thread/linear_combination.h>
#include <cutlass/gemm/collective/collective_builder.hpp>
#include <cutlass/gemm/kernel/gemm_universal.hpp>

using namespace cutlass;
using cute::Int, cute::Shape;
using Cluster = Shape<Int<1>, Int<1>, Int<1>>;

// Of CUTLASS's main loops, this one takes its tensor maps by address.
using Built = gemm::collective::CollectiveBuilder<
    arch::Sm90, arch::OpClassTensorOp, half_t, layout::RowMajor, 8, half_t, layout::ColumnMajor, 8,
    float, Shape<Int<128>, Int<128>, Int<64>>, Cluster, gemm::collective::StageCount<3>,
    gemm::KernelPtrArrayTmaWarpSpecializedPingpong>::CollectiveOp;

// Gives it the kernel's own arguments, in place of maps that CUTLASS's host code would encode.
struct Mainloop : Built {
    using DispatchPolicy =
        gemm::MainloopSm90TmaGmmaWarpSpecialized<3, Cluster, gemm::KernelTmaWarpSpecialized>;
    struct Params : Built::Params {
        const cute::TmaDescriptor *a, *b;
    };

    __device__ static void prefetch_tma_descriptors(const Params &p)
    {
        cute::prefetch_tma_descriptor(p.a);
        cute::prefetch_tma_descriptor(p.b);
    }

    template <class Inputs, class... Rest>
    __device__ void load(const Params &p, MainloopPipeline pipeline, PipelineState state,
                         const Inputs &inputs, Rest &&...rest)
    {
        Built::load(p, pipeline, state, inputs, cute::make_tuple(p.a, p.b), rest...);
    }
};

using Rows = gemm::TagToStrideC_t<layout::RowMajor>;
using Epilogue = epilogue::collective::detail::Sm90TmaWarpSpecializedAdapter<
    epilogue::collective::DefaultEpilogue<
        float, Rows, Rows, epilogue::thread::LinearCombination<float, 1>, gemm::EpilogueDefault>>;

using Gemm = gemm::kernel::GemmUniversal<Shape<int, int, int, int>, Mainloop, Epilogue>;

enum { SHARED_BYTES = 97 * 1024 };
static_assert(Gemm::SharedStorageSize <= SHARED_BYTES && Gemm::MaxThreadsPerBlock == 256);

__global__ void __launch_bounds__(256)
    multiply(const __grid_constant__ CUtensorMap a, const __grid_constant__ CUtensorMap b, float *d,
             int m, int n, int k)
{
    extern __shared__ __align__(1024) char shared[];
    Gemm::Params params{{m, n, k, 1}};
    params.mainloop.a = reinterpret_cast<const cute::TmaDescriptor *>(&a);
    params.mainloop.b = reinterpret_cast<const cute::TmaDescriptor *>(&b);
    params.epilogue.ptr_D = d;
    cute::get<0>(params.epilogue.dD) = n;
    Gemm()(params, shared);
}
