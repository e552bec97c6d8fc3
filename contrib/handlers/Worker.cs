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
    static void Handle(Request request, string dest)
    {
        using (var payload = File.OpenRead(request.payloadPath))
        using (var copy = File.Create(Path.Combine(dest, request.payloadName)))
        {
            payload.CopyTo(copy);
            // After "ok" the entry is deleted, so nothing may be left in a buffer.
            copy.Flush(flushToDisk: true);
        }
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
                var reason = Regex.Replace(error.Message, @"\s+", " ");
                reason = reason.Substring(0, Math.Min(reason.Length, 500));
                replies.WriteLine("fail " + request.payloadId + " " + reason);
            }
        }
    }
}
