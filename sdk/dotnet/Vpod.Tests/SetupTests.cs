using System;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.Linq;
using System.Threading.Tasks;
using Vpod.V1;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

/// <summary>Each of these runs alone, under the command that its name says.</summary>
[NeedsSetup]
internal static class SetupTests
{
    /// <summary>Its last pod is on a server with TLS and a token. The lease wipes, and may span another server.</summary>
    public static async Task UnderLeaseRun()
    {
        using var fixture = new VpodFixture();
        for (int test = 0; test < 2; test++)
        {
            await fixture.RunAsync(async vpod =>
            {
                Equal(Environment.GetEnvironmentVariable("VPOD_LEASED_ADDRESSES"), string.Join(",", vpod.Addresses));
                Equal(false, (await vpod.Pod(2).StatusAsync()).Provisioning!.Provisioned);
                await vpod.Pods().ProvisionAsync();
                string start = await (await vpod.Pods().AddFaultAsync(Faults.Refuse())).RemoveAsync();
                await vpod.Pod(1).AddFaultAsync(Faults.DelayEggAck(TimeSpan.FromMilliseconds(1)));
                await vpod.VpodctlAsync("console", "mission", "--drive-clock");
                await vpod.Pods().WaitAsync(MissionState.RunningMission, after: start);
                await vpod.Pods().VerifyAsync([Rule.All], eggPilots: vpod.Addresses, faultsFired: true, after: start, flew: 1);
                Equal(vpod.Addresses.Count, (await vpod.Pods().MissionsAsync()).Single().Pods.Count);
                Equal(0, (await vpod.Pods().MissionsAsync(broken: true)).Count);
                Equal("EXPECTATION_FAILED", (await Refusal(() => vpod.Pod(2).VerifyAsync(checkedWithin: new TimeSpan(10)))).Reason);
            });
        }
        string report = (await Refusal(() => fixture.RunAsync(vpod => vpod.Pods().VerifyAsync(message: MungaMessage.Run)))).Message;
        Has(report, "To see the run");
        Has(report, "these names in the lab");
        using var smaller = new VpodFixture(new() { Pods = 1 });
        Has((await Refusal(() => smaller.RunAsync(vpod => vpod.Pod(2).RebootAsync()))).Message, "are 1, since the test asks for 1");
    }

    public static async Task UnderRun()
    {
        using var fixture = new VpodFixture();
        using var fast = new VpodFixture(new() { Speed = 30 });
        await fixture.RunAsync(vpod => vpod.Pod(3).SetClockSpeedAsync(7));
        await fast.RunAsync(vpod => vpod.VpodctlAsync("console", "mission", "--pod=1"));
        await fixture.RunAsync(async vpod =>
        {
            Pod pod = await vpod.Pod(2).StatusAsync();
            Equal((1, 1.0, 0), (pod.Faults.Count, pod.Clock!.Speed, (await vpod.Pod(1).LogAsync([EventKind.Frame])).Count));
            Equal(7.0, (await vpod.Pod(3).StatusAsync()).Clock!.Speed);
            await vpod.Pod(1).VerifyAsync(message: MungaMessage.Run, times: 0);
        });
    }

    /// <summary>The lease has one pod of bay1, whose process is BAY1, and one of bay2.</summary>
    public static async Task WithAServerDown()
    {
        using var fixture = new VpodFixture();
        string report = (await Refusal(() => fixture.RunAsync(async vpod =>
        {
            await vpod.Pod(2).ProvisionAsync(ReportTests.Key);
            await vpod.Pod(2).PowerOffAsync();
            await Refusal(() => vpod.VpodctlAsync("status", "--pod=bay2/99"));
            Process.GetProcessById(int.Parse(Environment.GetEnvironmentVariable("BAY1")!, CultureInfo.InvariantCulture)).Kill();
            await Refusal(() => vpod.Pod(1).WaitAsync(power: Power.Off));
            throw new InvalidOperationException(ReportTests.KeyDigits);
        }))).Message;
        Has(report, "of bay1 cannot be hidden: no server");
        Has(report, "The last events of bay2");
        Has(report, "The trace is not complete");
        Has(ReportTests.TextOfTrace(report), "vpodctl exited with");
        Lacks(report + ReportTests.TextOfTrace(report), ReportTests.KeyDigits);
    }

    /// <summary>It takes the lease itself, since lease run would stop it at once.</summary>
    public static async Task WithALostLease()
    {
        using VpodClient lab = await VpodClient.StartAsync();
        Lease lease = (await lab.Api.AcquireLeaseAsync(new() { Holder = "me", Count = 1 })).Lease!;
        Environment.SetEnvironmentVariable("VPOD_SERVER", lab.Server);
        Environment.SetEnvironmentVariable("VPOD_LEASE", lease.Token);
        using var fixture = new VpodFixture();
        string report = (await Refusal(() => fixture.RunAsync(async vpod =>
        {
            await vpod.Pod(1).PowerOffAsync();
            await vpod.Api.ReleaseLeaseAsync(new() { Token = lease.Token });
            await vpod.Pod(1).PowerOnAsync();
        }))).Message;
        Has(report, "power off");
        Has(report, "To see the run");
    }

    /// <summary>The folder "full" is on a disk that has only trace.zip, and no space left.</summary>
    public static async Task WithAFullDisk()
    {
        using VpodClient vpod = await VpodClient.StartAsync();
        await Thrown<IOException>(() => vpod.Pods().SaveTraceAsync("full/trace.zip"));
        Equal(("old", 1), (File.ReadAllText("full/trace.zip"), Directory.GetFiles("full").Length));
    }

    public static async Task WithAFullTemporaryFolder() =>
        Has((await Refusal(() => VpodClient.StartAsync())).Message, "No space left");

    public static async Task WithAnUntrustedServer() =>
        Equal("unavailable", (await Refusal(() => VpodClient.ConnectAsync())).Code);

    public static async Task WithAnOldServer()
    {
        VpodException refusal = await Refusal(() => VpodClient.ConnectAsync());
        Equal("unimplemented", refusal.Code);
        Has(refusal.Message, "0.1.0, which is too old");
    }

    public static async Task Killed()
    {
        File.WriteAllText("killed", (await new VpodFixture().BeginAsync()).Server);
        Process.GetCurrentProcess().Kill();
    }

#if NET
    public static async Task WithACertificateObject()
    {
        using var own = System.Security.Cryptography.X509Certificates.X509Certificate2.CreateFromPemFile("client.pem", "client.key");
        using var fixture = new VpodFixture(new() { ClientCertificate = own });
        await fixture.RunAsync(async vpod => Equal(Power.On, (await vpod.Pod(1).StatusAsync()).Power));
    }
#endif
}
