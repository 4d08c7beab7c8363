package plain;

import java.io.File;
import java.io.FileWriter;
import java.io.RandomAccessFile;
import java.nio.channels.AsynchronousFileChannel;
import java.nio.channels.FileChannel;
import java.nio.file.FileSystems;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.nio.file.attribute.FileTime;
import java.util.Map;

public class Disk {
    /** One way to change a folder that holds old.txt. Gives false where Java reports a failure so. */
    public static Object change(String way, String folderName) throws Exception {
        Path folder = Path.of(folderName), old = folder.resolve("old.txt"), fresh = folder.resolve("new");
        switch (way) {
            case "FileWriter" -> new FileWriter(fresh.toFile()).close();
            case "RandomAccessFile" -> new RandomAccessFile(fresh.toFile(), "rw").close();
            case "createNewFile" -> fresh.toFile().createNewFile();
            case "createTempFile" -> File.createTempFile("new", null, folder.toFile());
            case "writeString" -> Files.writeString(old, "more", StandardOpenOption.APPEND);
            case "createFile" -> Files.createFile(fresh);
            case "createTempDirectory" -> Files.createTempDirectory(folder, "new");
            case "createDirectories" -> Files.createDirectories(fresh.resolve("a/b"));
            case "FileChannel" -> FileChannel.open(fresh, StandardOpenOption.CREATE, StandardOpenOption.WRITE).close();
            case "AsynchronousFileChannel" ->
                AsynchronousFileChannel.open(fresh, StandardOpenOption.CREATE, StandardOpenOption.WRITE).close();
            case "zip" -> FileSystems.newFileSystem(fresh, Map.of("create", "true")).close();
            case "copy" -> Files.copy(old, fresh);
            case "move" -> Files.move(old, fresh);
            case "link" -> Files.createSymbolicLink(fresh, old);
            case "touch" -> Files.setLastModifiedTime(old, FileTime.fromMillis(0));
            case "deleteIfExists" -> Files.deleteIfExists(old);
            default -> {
                return switch (way) {
                    case "mkdirs" -> fresh.resolve("a").toFile().mkdirs();
                    case "delete" -> old.toFile().delete();
                    case "renameTo" -> old.toFile().renameTo(fresh.toFile());
                    case "setExecutable" -> old.toFile().setExecutable(true);
                    case "canWrite" -> folder.toFile().canWrite();
                    case "isWritable" -> Files.isWritable(folder);
                    default -> throw new IllegalArgumentException(way);
                };
            }
        }
        return true;
    }

    public static Object write(String name) throws Exception {
        return Files.writeString(Path.of(name), "written");
    }

    /** What changes nothing works on a read-only file system too. */
    public static Object leaveAsItIs(String folderName) throws Exception {
        Path folder = Files.createDirectories(Path.of(folderName)), old = folder.resolve("old.txt");
        Files.deleteIfExists(folder.resolve("missing"));
        FileChannel.open(old).close();
        try (var file = new RandomAccessFile(old.toFile(), "r")) {
            return file.readLine();
        }
    }
}
