import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertFalse;
import static org.junit.jupiter.api.Assertions.assertNotNull;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.TimeUnit;
import java.util.jar.JarFile;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Whole programs, each run outside the checkout with a copy of the jar. */
class ProcessTest {
    @TempDir
    Path folder;

    @BeforeEach
    void install() throws IOException {
        Files.copy(Path.of(System.getProperty("polykern.jar")), folder.resolve("polykern.jar"));
        Files.createDirectory(folder.resolve("tmp"));
        for (String name : List.of("Scenario.class", "Saxpy.class")) {
            Files.copy(Path.of(System.getProperty("polykern.classes"), name), folder.resolve(name));
        }
    }

    private Process start(String... arguments) throws IOException {
        List<String> command = new ArrayList<>(List.of(
                System.getProperty("java.home") + "/bin/java", "-Xcheck:jni",
                "-XX:TieredStopAtLevel=1", "-Djava.io.tmpdir=tmp",
                "-cp", "polykern.jar:."));
        command.addAll(List.of(arguments));
        ProcessBuilder builder = new ProcessBuilder(command).directory(folder.toFile())
                .redirectError(folder.resolve("stderr").toFile());
        // A back end that is named prints no notice, and nor does a JVM with no options.
        builder.environment().put("POLYKERN_BACKEND", "cpu");
        builder.environment().keySet().removeAll(
                List.of("JAVA_TOOL_OPTIONS", "JDK_JAVA_OPTIONS", "_JAVA_OPTIONS"));
        return builder.start();
    }

    /** The program must end well and silently, and leave no temporary file. */
    private String outputOf(String... arguments) throws Exception {
        Process process = start(arguments);
        String output = new String(process.getInputStream().readAllBytes(), StandardCharsets.UTF_8);
        int status = process.waitFor();
        assertEquals("", Files.readString(folder.resolve("stderr")));
        assertEquals(0, status, output);
        assertEquals(List.of(), List.of(folder.resolve("tmp").toFile().list()));
        return output;
    }

    private void assertFaultEndsWith(int status, String... arguments) throws Exception {
        assertEquals(status, start(arguments).waitFor());
        String errors = Files.readString(folder.resolve("stderr"));
        assertTrue(errors.startsWith("polykern: ") && errors.contains("trap"), errors);
    }

    @Test
    void faultThatNobodySawTurnsSuccessIntoFailure() throws Exception {
        assertFaultEndsWith(1, "Scenario", "fault");
        assertFaultEndsWith(1, "Scenario", "fault-dropped");
        assertFaultEndsWith(1, "Scenario", "fault-exit", "0");
        assertFaultEndsWith(3, "Scenario", "fault-exit", "3");
    }

    @Test
    void theJarRunsTheExample() throws Exception {
        assertEquals("y[999] = 1999.0\ny[:4] = [1.0, 3.0, 5.0, 7.0]\n", outputOf("Saxpy"));
    }

    @Test
    void theJarNeedsNothingFromTheCheckoutAndCarriesItsNotices() throws Exception {
        String maps = outputOf("Scenario", "maps");
        assertTrue(maps.contains("libpolykern_jni.so (deleted)"), maps);
        assertFalse(maps.contains(new File("").getAbsolutePath() + "/"), maps);
        try (JarFile jar = new JarFile(folder.resolve("polykern.jar").toFile())) {
            assertNotNull(jar.getEntry("META-INF/NOTICE.md"));
            for (String name : new File("licenses").list()) {
                assertNotNull(jar.getEntry("META-INF/licenses/" + name), name);
            }
        }
    }

    @Test
    void anUnusableTemporaryFolderIsExplainedEveryTime() throws Exception {
        String output = outputOf("-Djava.io.tmpdir=/proc", "Scenario", "load");
        assertTrue(output.matches("(IO .*java.io.tmpdir.*\n){2}"), output);
    }

    @Test
    void exitingWithWorkInFlightIsSilent() throws Exception {
        assertEquals("", outputOf("Scenario", "return"));
        assertEquals("", outputOf("Scenario", "exit"));
    }

    @Test
    void aKernelsOutputArrivesWithoutAWait() throws Exception {
        assertEquals("here", outputOf("Scenario", "print"));
    }

    @Test
    void aSignalEndsAProgramWhoseKernelNeverWould() throws Exception {
        Process process = start("Scenario", "endless");
        try {
            assertEquals("started", process.inputReader().readLine());
            process.destroy();
            assertTrue(process.waitFor(20, TimeUnit.SECONDS));
            assertEquals("", Files.readString(folder.resolve("stderr")));
        } finally {
            process.destroyForcibly();
        }
    }

    @Test
    void droppedArraysStayUnderTwoGigabytes() throws Exception {
        long peakBytes = Long.parseLong(outputOf("Scenario", "drop"));
        assertTrue(peakBytes > 64 << 20 && peakBytes < 2_000_000_000, "peak of " + peakBytes);
    }

    /** The blocks make one program, which must print what the comments of its println lines say. */
    @Test
    void theExamplesInTheManualRun() throws Exception {
        StringBuilder imports = new StringBuilder();
        StringBuilder body = new StringBuilder();
        Pattern.compile("(?s)```java\n(.*?)```")
                .matcher(Files.readString(Path.of("docs/guide/java.md")))
                .results().flatMap(block -> block.group(1).lines())
                .forEach(line -> (line.startsWith("import ") ? imports : body).append(line + "\n"));
        Files.writeString(folder.resolve("Manual.java"),
                imports + "class Manual { public static void main(String[] args) {\n" + body
                        + "}}");
        List<String> expected = Pattern.compile("(?m)(?<=\\); // prints ).*$").matcher(body)
                .results().map(MatchResult::group).toList();
        assertFalse(expected.isEmpty());
        assertEquals(expected, outputOf("Manual.java").lines().toList());
    }
}
