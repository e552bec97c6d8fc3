// A worker that saves each payload in a directory. Put your own work in Handle().
// Debian: mono-mcs and libmono-system-runtime-serialization4.0-cil.
//
//   mcs -r:System.Runtime.Serialization Worker.cs
//   hm-consume --worker DIR mono Worker.exe DEST

using System;
using System.IO;
using System.Runtime.Serialization.Json;
using System.Text;
using System.Text.RegularExpressions;

public class Request
{
    public string payloadId, payloadPath, payloadName;
}

static class Worker
{
    // After "ok" the entry leaves DIR, so the copy must be on the disk by then. It gets its name
    // only when it is whole. C# cannot sync that name, so run it from that filesystem.
    static void Handle(Request request, string dest)
    {
        var draft = Path.Combine(dest, "." + request.payloadName);
        var target = Path.Combine(dest, request.payloadName);
        using (var payload = File.OpenRead(request.payloadPath))
        using (var copy = File.Create(draft))
        {
            payload.CopyTo(copy);
            copy.Flush(flushToDisk: true);
        }
        if (File.Exists(target))
            File.Replace(draft, target, null);
        else
            File.Move(draft, target);
    }

    static void Main(string[] args)
    {
        var requests = new StreamReader(Console.OpenStandardInput());
        var descriptor = "/dev/fd/" + Environment.GetEnvironmentVariable("HM_REPLY_FD");
        var replies = new StreamWriter(File.OpenWrite(descriptor)) { AutoFlush = true };
        var json = new DataContractJsonSerializer(typeof(Request));
        for (string line; (line = requests.ReadLine()) != null;)
        {
            var request = (Request)json.ReadObject(new MemoryStream(Encoding.UTF8.GetBytes(line)));
            try
            {
                Handle(request, args[0]);
                replies.WriteLine("ok " + request.payloadId);
            }
            catch (Exception error)
            {
                // A full disk or a lost connection is an outage, and no fault of the payload.
                var isOutage = error is IOException || error is UnauthorizedAccessException;
                var reason = Regex.Replace(error.Message, @"\s+", " ");
                reason = reason.Substring(0, Math.Min(reason.Length, 500));
                replies.WriteLine((isOutage ? "tempfail " : "fail ") + request.payloadId + " " + reason);
            }
        }
    }
}
