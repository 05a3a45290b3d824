package polykern;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.PosixFilePermissions;

/** Loads the library that the jar holds, through a private folder that is gone afterwards. */
final class NativeLibrary {
    private static final String NAME = "libpolykern_jni.so";
    private static boolean loaded;

    private NativeLibrary() {
    }

    /** Not a class initializer, so that every failed attempt gives the real reason. */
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
        // The runtime looks for NVRTC beside its own folder, which must not be the shared one.
        Path file = folder.resolve("lib").resolve(NAME).toAbsolutePath();
        try {
            Files.createDirectory(file.getParent());
            Files.copy(library, file);
            System.load(file.toString());
        } finally {
            // On NFS the folder stays while the file is mapped, which is no reason to fail.
            file.toFile().delete();
            file.getParent().toFile().delete();
            folder.toFile().delete();
        }
    }
}
