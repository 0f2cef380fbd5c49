using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>The report of a failed test, and its trace. A server that is down costs only its own part.</summary>
internal sealed class Reporter(VpodClient client, bool isGiven, bool isRun)
{
    private const int ShownEvents = 40;
    private const int FaultyPods = 4;
    private const int EventsOfEach = 10;
    private const int ShownLogLines = 40;

    private readonly Redactor redactor = new(client.Servers);

    public Task<string> RedactAsync(string text) => redactor.RedactAsync(text);

    public async Task<string> ReportAsync(string test, string failure, string folder)
    {
        // This also finds out which servers do not answer.
        string message = await RedactAsync($"{test}: {failure}").ConfigureAwait(false);
        List<string> lines = [.. Introduction()];
        foreach (VpodApi server in client.Servers)
        {
            await AddServerAsync(lines, server).ConfigureAwait(false);
        }
        string text = await RedactAsync(string.Join("\n", lines)).ConfigureAwait(false);
        // vpodctl run and explore leave their own trace.
        if (isRun)
        {
            return text;
        }
        string trace = Path.Combine(folder, FileName(await RedactAsync(test).ConfigureAwait(false)));
        return string.Join("\n", [text, .. await SaveTraceAsync(trace, message).ConfigureAwait(false)]);
    }

    private static string Name(VpodApi server, uint pod) => $"{server.Options.Name}/{pod}".TrimStart('/');

    private static string Of(VpodApi server) => server.Options.Name is { } name ? $" of {name}" : "";

    /// <summary>The random part keeps it apart from every other file, also when a test fails again.</summary>
    private static string FileName(string test)
    {
        string plain = Regex.Replace(test, "[^A-Za-z0-9_]+", "-").Trim('-');
        plain = plain.Length == 0 ? "test" : plain.Substring(0, Math.Min(plain.Length, 80));
        return $"{plain}-{Guid.NewGuid().ToString("N").Substring(0, 8)}.zip";
    }

    private static async Task<List<string>> ShowAsync(VpodApi server, PodSet pods, int limit)
    {
        IReadOnlyList<Event> events = await pods.LogAsync(limit: limit).ConfigureAwait(false);
        return [.. events.Select(it => FormattableString.Invariant($"  pod {Name(server, it.Pod)} at {it.ClockElapsed?.TotalSeconds:F3}s: {it.Text}"))];
    }

    private IEnumerable<string> Introduction()
    {
        string again = isGiven ? "" : $"; VPOD_SEED={client.Seed} gives the same faults";
        yield return $"The seed was {client.Seed}{again}.";
        if (client.Members.Where((it, index) => it.Number != index + 1 || it.Api.Options.Name is not null).Any())
        {
            string names = string.Join(", ", client.Members.Select(it => Name(it.Api, it.Number)));
            yield return $"The test's pods, from 1, have these names in the lab: {names}.";
        }
    }

    private async Task AddServerAsync(List<string> lines, VpodApi server)
    {
        if (redactor.Failures.TryGetValue(server, out VpodException? failure))
        {
            lines.Add($"The secrets{Of(server)} cannot be hidden: {failure.Message}");
        }
        if (failure?.Code == "unavailable")
        {
            lines.AddRange(client.Scope.OwnServer?.DescribeExit() ?? []);
            return;
        }
        try
        {
            await AddEventsAsync(lines, server).ConfigureAwait(false);
        }
        catch (VpodException error)
        {
            lines.Add($"The events{Of(server)} cannot be read: {error.Message}");
        }
        try
        {
            await AddLogAsync(lines, server).ConfigureAwait(false);
        }
        catch (VpodException error)
        {
            lines.Add($"The server's log{Of(server)} cannot be read: {error.Message}");
        }
    }

    private async Task AddEventsAsync(List<string> lines, VpodApi server)
    {
        Member[] members = [.. client.Members.Where(it => it.Api == server)];
        if (members.Length == 0)
        {
            return;
        }
        var pods = new PodSet(client.Select(members));
        List<string> events = await ShowAsync(server, pods, ShownEvents).ConfigureAwait(false);
        if (events.Count == 0)
        {
            lines.Add($"The pods{Of(server)} had no events.");
            return;
        }
        lines.Add($"The last events{Of(server)}, each at its pod's own time:");
        lines.AddRange(events);
        // A pod that hangs falls silent, so the others' events crowd out its own.
        IReadOnlyList<Event> faults = await pods.LogAsync([EventKind.Fault]).ConfigureAwait(false);
        foreach (Member pod in members.Where(pod => faults.Any(it => it.Pod == pod.Number)).Take(FaultyPods))
        {
            lines.Add($"The last of pod {Name(server, pod.Number)}, which had a fault:");
            lines.AddRange(await ShowAsync(server, new(client.Select([pod])), EventsOfEach).ConfigureAwait(false));
        }
    }

    private async Task AddLogAsync(List<string> lines, VpodApi server)
    {
        var request = new GetServerLogRequest { AfterCursor = Selection.Position(client.Scope.ServerLogStart, server) };
        GetServerLogResponse log = await server.GetServerLogAsync(request).ConfigureAwait(false);
        if (log.Lines.Count == 0)
        {
            return;
        }
        lines.Add($"The server's log{Of(server)}:");
        if (log.DroppedLines > 0 || log.Lines.Count > ShownLogLines)
        {
            lines.Add("  (earlier lines are left out)");
        }
        lines.AddRange(log.Lines.Skip(log.Lines.Count - ShownLogLines).Select(it => $"  {it}"));
    }

    private async Task<List<string>> SaveTraceAsync(string trace, string message)
    {
        var lines = new List<string>();
        string output = await RedactAsync(string.Join("\n", client.Scope.FailedCommands.ToArray())).ConfigureAwait(false);
        try
        {
            await client.Pods().SaveTraceAsync(trace, null, message, output).ConfigureAwait(false);
        }
        catch (Exception error) when (error is VpodException or IOException or UnauthorizedAccessException)
        {
            // Of a lease's several servers, those that answer are saved.
            string outcome = File.Exists(trace) ? "The trace is not complete" : "No trace was saved";
            lines.Add(await RedactAsync($"{outcome}: {error.Message}").ConfigureAwait(false));
        }
        if (File.Exists(trace))
        {
            lines.Add($"To see the run: {Programs.Shown("vpodctl")} trace show \"{trace}\"");
        }
        return lines;
    }
}
