using System;
using System.IO;
using System.Threading.Tasks;
using Vpod.V1;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

internal static class FixtureTests
{
    public static async Task EachTestHasEightFreshPods()
    {
        using var fixture = new VpodFixture();
        Func<VpodApi, Task>[] leftovers = [_ => Task.CompletedTask, api => api.AddPodsAsync(new()), api => api.AcquireLeaseAsync(new() { Holder = "x", Count = 1 })];
        for (int test = 0; test < 7; test++)
        {
            await fixture.RunAsync(async vpod =>
            {
                Pod pod = await vpod.Pod(1).StatusAsync();
                Equal((8u, 0, false, ""), ((await vpod.Api.GetServerAsync(new())).PodCount, pod.Faults.Count, pod.Provisioning!.Provisioned, pod.LeaseHolder));
                await vpod.Pod(1).ProvisionAsync();
                await vpod.Pod(1).AddFaultAsync(Faults.Refuse());
                await leftovers[test % 3](vpod.Api);
            });
        }
    }

    /// <summary>Frameworks run the tear-down also after a set-up that has failed.</summary>
    public static async Task ATestThatGotNoPodsDoesNotGetTheReportOfTheTestBefore()
    {
        var options = new FixtureOptions { Traces = Path.GetRandomFileName() };
        using var fixture = new VpodFixture(options);
        await fixture.RunAsync(vpod => vpod.Pod(1).PowerOffAsync());
        options.Pods = 0;
        await Thrown<ArgumentException>(fixture.BeginAsync);
        Has(await fixture.ReportAsync("second", "its set-up failed"), "got no pods");
        await fixture.EndAsync();
        Equal(false, Directory.Exists(options.Traces));
    }

    public static async Task AFailureHasTheUsersLineTheSeedTheEventsAndATrace()
    {
        using var fixture = new VpodFixture(new() { Seed = 4000000000, Traces = Path.GetRandomFileName() });
        VpodException failure = await Refusal(() => fixture.RunAsync(async vpod =>
        {
            await vpod.Pod(3).AddFaultAsync(Faults.Refuse());
            await vpod.Pod(3).PowerOffAsync();
            await vpod.VpodctlAsync("console", "mission", "--pod=4-8", "--drive-clock");
            await vpod.Pod(3).VerifyAsync(message: MungaMessage.Run);
        }));
        Equal("EXPECTATION_FAILED", failure.Reason);
        Has(failure.StackTrace!, nameof(AFailureHasTheUsersLineTheSeedTheEventsAndATrace));
        Has(failure.Message, "VPOD_SEED=4000000000");
        Has(failure.Message, "which had a fault:\n  pod 3 at ");
        Has(await (await fixture.BeginAsync()).VpodctlAsync("log", ReportTests.TracePath(failure.Message)), "power off");
    }
}
