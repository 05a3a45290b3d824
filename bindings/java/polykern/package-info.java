/**
 * Calls CUDA kernels as plain sequential functions, with or without a GPU.
 *
 * <p>Start from a {@link polykern.Context}, whose results are {@link polykern.Value}s. Both use the
 * method names of GraalVM's polyglot API. Both are thread-safe.
 */
package polykern;
