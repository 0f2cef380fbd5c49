using System;
using System.Collections.Generic;
using System.Linq;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

/// <summary>The events in a failed test's report.</summary>
internal static class LastEvents
{
    private const int ShownEvents = 40, FaultyPods = 4, EventsOfEach = 10;

    public static async Task<List<string>> LinesAsync(VpodClient client)
    {
        var (lines, faulty) = (new List<string>(), new List<Member>());
        foreach (var server in client.Members.GroupBy(it => it.Api))
        {
            var pods = new PodSet(client.Select(server));
            lines.AddRange(await ShowAsync(server.Key, pods, ShownEvents).ConfigureAwait(false));
            IReadOnlyList<Event> faults = await pods.LogAsync([EventKind.Fault]).ConfigureAwait(false);
            faulty.AddRange(server.Where(pod => faults.Any(it => it.Pod == pod.Number)));
        }
        lines.Insert(0, lines.Count > 0 ? "The last events, each at its pod's own time:" : "The pods had no events.");
        // A pod that hangs falls silent, so the others' events crowd out its own.
        foreach (Member pod in faulty.Take(FaultyPods))
        {
            lines.Add($"The last of pod {Name(pod.Api, pod.Number)}, which had a fault:");
            lines.AddRange(await ShowAsync(pod.Api, new(client.Select([pod])), EventsOfEach).ConfigureAwait(false));
        }
        return lines;
    }

    public static string Name(VpodApi server, uint pod) => $"{server.Options.Name}/{pod}".TrimStart('/');

    private static async Task<IEnumerable<string>> ShowAsync(VpodApi server, PodSet pods, int limit) =>
        (await pods.LogAsync(limit: limit).ConfigureAwait(false))
            .Select(it => FormattableString.Invariant($"  pod {Name(server, it.Pod)} at {it.ClockElapsed?.TotalSeconds:F3}s: {it.Text}"));
}
