import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import polykern.Context;
import polykern.PolyglotException;
import polykern.Range;
import polykern.Value;

/** The programs that ProcessTest runs. */
final class Scenario {
    private Scenario() {
    }

    public static void main(String[] arguments) throws IOException {
        switch (arguments[0]) {
            case "return" -> startSlow(300);
            case "exit" -> {
                startSlow(300);
                System.exit(0);
            }
            case "endless" -> {
                startSlow(600_000);
                System.out.println("started");
                Context.getDefault().synchronize();
            }
            case "print" -> Context.getDefault().eval("buildkernel")
                    .execute("__global__ void k() { printf(\"here\"); }", "k")
                    .execute(1, 1).execute();
            case "fault" -> crash(Context.getDefault());
            case "fault-exit" -> {
                crash(Context.getDefault());
                System.exit(Integer.parseInt(arguments[1]));
            }
            case "fault-dropped" -> {
                crash(Context.create());
                System.gc();
            }
            case "drop" -> dropArrays();
            case "maps" -> {
                Context.getDefault();
                System.out.print(Files.readString(Path.of("/proc/self/maps")));
            }
            default -> failToLoadTwice();
        }
    }

    private static void startSlow(int milliseconds) {
        Context context = Context.getDefault();
        context.eval("buildkernel").execute(Fixture.SLOW, "slow").execute(1, 1)
                .execute(context.eval("int[1]"), milliseconds);
    }

    private static void crash(Context context) {
        context.eval("buildkernel").execute("__global__ void k() { __trap(); }", "k")
                .execute(1, 1).execute();
    }

    private static void dropArrays() throws IOException {
        for (int i = 0; i < 1000 && peakBytes() < 3_000_000_000L; i++) {
            Value array = Context.getDefault().eval("char[64000000]");
            array.slice(new Range(0, 64_000_000 / 4096, 4096)).assign(1); // commits every page
        }
        System.out.print(peakBytes());
    }

    private static long peakBytes() throws IOException {
        String status = Files.readString(Path.of("/proc/self/status"));
        return 1024 * Long.parseLong(status.replaceFirst("(?s).*VmHWM:\\s*(\\d+).*", "$1"));
    }

    private static void failToLoadTwice() {
        for (int attempt = 0; attempt < 2; attempt++) {
            try {
                Context.create();
            } catch (PolyglotException failure) {
                System.out.println(failure.getKind() + " " + failure.getMessage());
            }
        }
    }
}
