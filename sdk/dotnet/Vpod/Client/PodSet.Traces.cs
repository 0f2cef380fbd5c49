using System.IO;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

// Saving a trace.
public partial class PodSet
{
    /// <summary>A request has more than a trace keeps, so that the server hides secrets before it cuts.</summary>
    private const int SentFailureCharacters = 64 * 1024;

    /// <summary>Saves the run, for vpodctl trace show. <paramref name="failure"/> says why it failed.</summary>
    public async Task SaveTraceAsync(string file, string? after = null, string failure = "")
    {
        string path = Files.FullPath(file);
        after ??= Selection.Scope.Start;
        failure = Json.Encodable(failure.Length > SentFailureCharacters ? failure.Remove(SentFailureCharacters) + "..." : failure);
        if (Selection.IsOfLab)
        {
            await Selection.AskVpodctlAsync("save-trace", new() { File = path, After = after, Failure = failure }).ConfigureAwait(false);
            return;
        }
        (VpodApi api, PodSelector pods) = Selection.Parts[0];
        using var stream = await api.SaveTraceAsync(new() { Pods = pods, AfterCursor = after ?? "", Failure = failure }).ConfigureAwait(false);
        using var trace = new MemoryStream();
        while ((await stream.NextAsync().ConfigureAwait(false))?.Data is { } data)
        {
            trace.Write(data, 0, data.Length);
        }
        Directory.CreateDirectory(Path.GetDirectoryName(path)!);
        Files.WriteWhole(path, trace.ToArray());
    }
}
