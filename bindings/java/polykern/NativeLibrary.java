package polykern;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;

/** Extracts the jar's native library to a private folder, loads it, and deletes the folder. */
final class NativeLibrary {
    private static final String NAME = "libpolykern_jni.so";
    private static boolean loaded;

    private NativeLibrary() {
    }

    /** This is not a class initializer, which would report the cause only on its first failure. */
    static synchronized void load() {
        if (loaded) {
            return;
        }
        String platform = System.getProperty("os.name") + "-" + System.getProperty("os.arch");
        try (InputStream library = Native.class.getResourceAsStream(platform + "/" + NAME)) {
            if (library == null) {
                throw new PolyglotException(PolyglotException.Kind.UNSUPPORTED,
                        "this jar has no native library for " + platform);
            }
            extractAndLoad(library);
            loaded = true;
        } catch (IOException | UnsatisfiedLinkError cause) {
            PolyglotException failure = new PolyglotException(PolyglotException.Kind.IO,
                    "cannot load polykern's native library through java.io.tmpdir, which must be "
                            + "writable and allow execution: " + cause);
            failure.initCause(cause);
            throw failure;
        }
    }

    private static void extractAndLoad(InputStream library) throws IOException {
        Path folder = Files.createTempDirectory("polykern-",
                PosixFilePermissions.asFileAttribute(PosixFilePermissions.fromString("rwx------")));
        // The runtime looks for NVRTC beside the library's folder. Use a subfolder, so that it
        // searches our private folder and not the shared temporary one.
        Path file = folder.resolve("lib").resolve(NAME).toAbsolutePath();
        try {
            Files.createDirectory(file.getParent());
            Files.copy(library, file);
            System.load(file.toString());
        } finally {
            // Ignore failures: on NFS the folder cannot be deleted while the file is mapped.
            file.toFile().delete();
            file.getParent().toFile().delete();
            folder.toFile().delete();
        }
    }
}
