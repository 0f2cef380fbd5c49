using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using Vpod.V1;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

/// <summary>Missions, the checks of a console's health, and how a report tells of a breach.</summary>
internal static class MissionTests
{
    public static async Task MissionsCountFromTheTestsStart()
    {
        using var fixture = new VpodFixture();
        await fixture.RunAsync(vpod => RunMissionAsync(vpod, "1"));
        await fixture.RunAsync(async vpod =>
        {
            await RunMissionAsync(vpod, "1-2");
            string between = await vpod.Pods().CursorAsync();
            await RunMissionAsync(vpod, "2-3");
            IReadOnlyList<Mission> missions = await vpod.Pods().MissionsAsync();
            Equal("2,3", Numbers(missions));
            Equal(MissionOutcome.Completed, missions[0].Outcome);
            Equal("2", Numbers(await vpod.Pod(1).MissionsAsync()));
            Equal("3", Numbers(await vpod.Pods().MissionsAsync(after: between)));
            Equal("", Numbers(await vpod.Pods().MissionsAsync(broken: true)));
        });
    }

    public static async Task FlewAndTheLimitsOnAConsoleAreChecked()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Pods = 2 });
        await RunMissionAsync(vpod, "1");
        await vpod.Pod(1).VerifyAsync(flew: 1, polledWithin: TimeSpan.FromMinutes(10), maxConnections: 64, maxRate: 100000);
        await vpod.Pod(2).VerifyAsync(flew: 0);
        Func<Task>[] misses =
        [
            () => vpod.Pod(1).VerifyAsync(flew: 0),
            () => vpod.Pod(1).VerifyAsync(polledWithin: new TimeSpan(10)),
            () => vpod.Pod(1).VerifyAsync(maxConnections: 0),
            () => vpod.Pod(1).VerifyAsync(maxRate: 1),
        ];
        foreach (Func<Task> miss in misses)
        {
            Equal("EXPECTATION_FAILED", (await Refusal(miss)).Reason);
        }
    }

    public static async Task AReportTellsABreachOnceWhateverFailed()
    {
        using var fixture = new VpodFixture(new() { Traces = Path.GetRandomFileName() });
        Func<VpodClient, Task>[] failures = [vpod => vpod.Pod(1).VerifyAsync([Rule.LivePilots]), vpod => vpod.Pod(1).VerifyAsync(flew: 2)];
        for (int test = 0; test < failures.Length; test++)
        {
            VpodException failure = await Refusal(() => fixture.RunAsync(async vpod =>
            {
                string egg = Path.GetRandomFileName();
                File.WriteAllText(egg, $"pilot={vpod.Addresses[0]}\npilot=192.0.2.1\n");
                await vpod.VpodctlAsync("console", "mission", "--pod=1", $"--egg={egg}", "--drive-clock");
                await failures[test](vpod);
            }));
            MatchCollection stories = Regex.Matches(failure.Message, "live-pilots is broken");
            Equal(1, stories.Count);
            Has(failure.Message, $"mission {test + 1}");
        }
    }

    private static Task<string> RunMissionAsync(VpodClient vpod, string pods) => vpod.VpodctlAsync("console", "mission", $"--pod={pods}", "--drive-clock");

    private static string Numbers(IEnumerable<Mission> missions) => string.Join(",", missions.Select(it => it.Number));
}
