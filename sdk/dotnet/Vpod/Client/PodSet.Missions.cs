using System.Collections.Generic;
using System.Threading.Tasks;
using Vpod.V1;

namespace Vpod;

// Listing missions.
public partial class PodSet
{
    /// <summary>The missions of these pods, oldest first. With <paramref name="broken"/>, only those with a breach.</summary>
    public async Task<IReadOnlyList<Mission>> MissionsAsync(string? after = null, bool broken = false)
    {
        after ??= Selection.Scope.Start;
        ListMissionsResponse list = Selection.IsOfLab
            ? await MissionsOfLabAsync(after, broken).ConfigureAwait(false)
            : await MissionsOfOneServerAsync(after, broken).ConfigureAwait(false);
        long? dropped = broken ? list.Dropped?.BrokenCount : list.Dropped?.Count;
        if (dropped > 0)
        {
            Warnings.Show([$"the list may lack missions, since {dropped} are no longer kept"]);
        }
        return list.Missions;
    }

    private async Task<ListMissionsResponse> MissionsOfLabAsync(string? after, bool broken)
    {
        SharedWork.Answer answer = await Selection.AskVpodctlAsync("missions", new() { After = after, Broken = broken }).ConfigureAwait(false);
        return answer.List!;
    }

    private async Task<ListMissionsResponse> MissionsOfOneServerAsync(string? after, bool broken)
    {
        (VpodApi api, PodSelector pods) = Selection.Parts[0];
        var request = new ListMissionsRequest { Pods = pods, AfterCursor = Selection.Position(after, api), OnlyBroken = broken };
        var missions = new List<Mission>();
        ListMissionsResponse page;
        do
        {
            page = await api.ListMissionsAsync(request).ConfigureAwait(false);
            missions.AddRange(page.Missions);
            request.PageToken = page.NextPageToken;
        }
        while (request.PageToken.Length > 0);
        return new() { Missions = missions, Dropped = page.Dropped };
    }
}
