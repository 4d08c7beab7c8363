package plain;

import java.io.IOError;
import java.lang.management.ManagementFactory;

public class Jvm {
    public static Object pid() {
        return ProcessHandle.current().pid();
    }

    public static Object property(String name) {
        return System.getProperty(name);
    }

    public static Object variable(String name) {
        return System.getenv(name);
    }

    public static Object isOpen(String name) {
        return Object.class.getModule().isOpen(name, Jvm.class.getModule());
    }

    public static Object heap() {
        return Runtime.getRuntime().maxMemory();
    }

    public static Object collector() {
        return ManagementFactory.getGarbageCollectorMXBeans().get(0).getName();
    }

    /** Says whether the thread was interrupted before. */
    public static Object interrupt() {
        boolean was = Thread.currentThread().isInterrupted();
        Thread.currentThread().interrupt();
        return was;
    }

    public static Object fail(String kind) throws Throwable {
        throw switch (kind) {
            case "memory" -> new OutOfMemoryError();
            case "stack" -> new StackOverflowError();
            case "io" -> new IOError(null);
            default -> new AssertionError();
        };
    }
}
