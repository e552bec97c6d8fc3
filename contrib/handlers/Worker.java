// A worker that saves each payload in a directory. Put your own work in handle().
// Needs Gson (Debian: libgoogle-gson-java).
//
//   hm-consume --worker DIR java -cp /usr/share/java/gson.jar Worker.java DEST

import static java.nio.charset.StandardCharsets.UTF_8;

import com.google.gson.Gson;
import java.io.BufferedReader;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.PrintStream;
import java.nio.file.Files;
import java.nio.file.Path;

public class Worker {
    static class Request {
        String payloadId, payloadPath, payloadName;
    }

    static void handle(Request request, String dest) throws IOException {
        try (var copy = new FileOutputStream(Path.of(dest, request.payloadName).toFile())) {
            Files.copy(Path.of(request.payloadPath), copy);
            // After "ok" the entry is deleted, so nothing may be left in a buffer.
            copy.getFD().sync();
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
                String reason = error.toString().replaceAll("\\s+", " ");
                replies.println(String.format("fail %s %.500s", request.payloadId, reason));
            }
        }
    }
}
