using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

// Saving a trace.
public partial class PodSet
{
    // A request takes more than a trace keeps, so that the server hides a secret before it cuts the text.
    private const int SentFailureCharacters = 64 * 1024;
    private const int SentOutputCharacters = 1100 * 1024;
    private const int KeptFailureCharacters = 16 * 1024;

    /// <summary>Saves the run, for vpodctl trace show. <paramref name="failure"/> says why it failed.</summary>
    public Task SaveTraceAsync(string file, string? after = null, string failure = "") => SaveTraceAsync(file, after, failure, "");

    internal async Task SaveTraceAsync(string file, string? after, string failure, string output)
    {
        string path = Files.FullPath(file);
        Directory.CreateDirectory(Path.GetDirectoryName(path)!);
        after ??= Selection.Scope.Start;
        failure = Head(failure.Replace("\0", ""), SentFailureCharacters);
        output = Redactor.Encodable(output.Substring(Math.Max(0, output.Length - SentOutputCharacters)));
        if (Selection.IsOfLab)
        {
            await SaveLabTraceAsync(path, after, failure, output).ConfigureAwait(false);
            return;
        }
        byte[] trace;
        try
        {
            trace = await FetchTraceAsync(after, failure, output).ConfigureAwait(false);
        }
        catch (VpodException error) when (output.Length > 0 && error.Code is "unimplemented" or "invalid_argument")
        {
            // An older server refuses the output, and still makes a trace without it.
            trace = await FetchTraceAsync(after, failure, "").ConfigureAwait(false);
        }
        Files.WriteWhole(path, trace);
    }

    private static string Head(string text, int length) => Redactor.Encodable(text.Substring(0, Math.Min(text.Length, length)));

    private async Task<byte[]> FetchTraceAsync(string? after, string failure, string output)
    {
        (VpodApi api, PodSelector pods) = Selection.Parts[0];
        var request = new SaveTraceRequest { Pods = pods, AfterCursor = after ?? "", Failure = failure };
        if (output.Length > 0)
        {
            request.CommandOutput = output;
        }
        using var stream = await api.SaveTraceAsync(request).ConfigureAwait(false);
        using var whole = new MemoryStream();
        while ((await stream.NextAsync().ConfigureAwait(false))?.Data is { } data)
        {
            whole.Write(data, 0, data.Length);
        }
        return whole.ToArray();
    }

    private async Task SaveLabTraceAsync(string path, string? after, string failure, string output)
    {
        List<string> words = ["trace", "save", path];
        if (failure.Length > 0)
        {
            // Other users can read a command line.
            var redactor = new Redactor([.. Selection.Parts.Select(it => it.Api)]);
            words.Add($"--failure={Head(await redactor.RedactAsync(failure).ConfigureAwait(false), KeptFailureCharacters)}");
        }
        string outputFile = Files.DraftBeside(path);
        try
        {
            if (output.Length > 0)
            {
                File.WriteAllText(outputFile, output);
                words.Add($"--command-output={outputFile}");
            }
            await Selection.VpodctlAsync(words, after).ConfigureAwait(false);
        }
        finally
        {
            File.Delete(outputFile);
        }
    }
}
