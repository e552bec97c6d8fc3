// A worker that saves each payload in a directory. Put your own work in handle().
// Needs Gson (Debian: libgoogle-gson-java).
//
//   hm-consume --worker DIR java -cp /usr/share/java/gson.jar Worker.java DEST

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardCopyOption.ATOMIC_MOVE;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.channels.FileChannel;
import java.nio.file.Files;
import java.nio.file.Path;

public class Worker {
    static class Request {
        String payloadId, payloadPath, payloadName;
    }

    // After "ok" the entry leaves DIR, so the copy must be on the disk by then. It gets its name
    // only when it is whole.
    static void handle(Request request, String dest) throws IOException {
        Path draft = Path.of(dest, "." + request.payloadName);
        try (var copy = new FileOutputStream(draft.toFile())) {
            Files.copy(Path.of(request.payloadPath), copy);
            copy.getFD().sync();
        }
        Files.move(draft, Path.of(dest, request.payloadName), ATOMIC_MOVE);
        try (var directory = FileChannel.open(Path.of(dest))) {
            directory.force(true);
        }
    }

    public static void main(String[] args) throws IOException {
        var requests = new BufferedReader(new InputStreamReader(System.in, UTF_8));
        var descriptor = new FileOutputStream("/dev/fd/" + System.getenv("HM_REPLY_FD"));
        var replies = new PrintStream(descriptor, /* flush each line */ true, UTF_8);
        var gson = new Gson();
        for (String line; (line = requests.readLine()) != null;) {
            Request request = gson.fromJson(line, Request.class);
            try {
                handle(request, args[0]);
                replies.println("ok " + request.payloadId);
            } catch (Exception error) {
                // A full disk or a lost connection is an outage, and no fault of the payload.
                String word = error instanceof IOException ? "tempfail" : "fail";
                String reason = error.toString().replaceAll("\\s+", " ");
                replies.println(String.format("%s %s %.500s", word, request.payloadId, reason));
            }
        }
    }
}
