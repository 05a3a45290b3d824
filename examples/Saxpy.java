import java.util.Arrays;
import polykern.Context;
import polykern.Value;

/** y = a x + y, on the GPU if there is one. Run it as java -cp polykern.jar Saxpy.java. */
public final class Saxpy {
    private static final String SOURCE = """
            __global__ void saxpy(int n, float a, const float *x, float *y) {
                int i = blockIdx.x * blockDim.x + threadIdx.x;
                if (i < n) y[i] += a * x[i];
            }
            """;

    private Saxpy() {
    }

    /**
     * Prints some of y.
     *
     * @param arguments are ignored
     */
    public static void main(String[] arguments) {
        try (Context context = Context.newBuilder().allowAllAccess(true).build()) {
            int n = 1000;
            Value x = context.eval("grcuda", "float[" + n + "]");
            Value y = context.eval("grcuda", "float[" + n + "]");
            for (int i = 0; i < n; i++) {
                x.setArrayElement(i, i);
            }
            y.assign(1);

            Value saxpy = context.eval("grcuda", "buildkernel").execute(SOURCE, "saxpy");
            saxpy.execute(8, 128).execute(n, 2, x, y); // 8 blocks of 128 threads; returns at once

            System.out.println("y[999] = " + y.getArrayElement(999).asFloat()); // waits for it
            System.out.println("y[:4] = " + Arrays.toString(y.slice(0, 4).as(float[].class)));
        }
    }
}
