// NUnit tests of two incidents from the field. `vpodctl console` stands where your own console would.

using System;
using System.Threading.Tasks;
using NUnit.Framework;
using Vpod;
using Vpod.V1;

public sealed class IncidentTests : IDisposable
{
    private readonly VpodFixture fixture = new VpodFixture(new FixtureOptions { Speed = 10 });

    [Test]
    public async Task APodThatDiesJustBeforeLoadClosesTheGate() => await fixture.RunAsync(async vpod =>
    {
        await vpod.VpodctlAsync("console", "query", "--all");
        await vpod.Pod(2).PowerOffAsync();
        Assert.Throws<VpodException>(() => vpod.VpodctlAsync("console", "load", "--all").GetAwaiter().GetResult());
        await vpod.Pods().VerifyAsync(message: MungaMessage.EggFile, times: 0);
    });

    [Test]
    public async Task AHungPodStrandsNoOther() => await fixture.RunAsync(async vpod =>
    {
        await vpod.Pod(3).AddFaultAsync(Faults.Hang(MissionState.LoadingMission));
        Assert.Throws<VpodException>(() => vpod.VpodctlAsync("console", "mission", "--all", "--within=2s").GetAwaiter().GetResult());
        await vpod.Pods().VerifyAsync(rules: new[] { Rule.NoneStranded }, faultsFired: true);
    });

    public void Dispose() => fixture.Dispose();
}
