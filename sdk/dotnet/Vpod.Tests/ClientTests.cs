using System;
using System.Collections.Concurrent;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Threading.Tasks;
using Vpod.V1;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

internal static class ClientTests
{
    private static readonly TimeSpan Hour = TimeSpan.FromHours(1), Moment = TimeSpan.FromMilliseconds(50);

    public static async Task ClocksFaultsAndWaits()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Pods = 3, Seed = 7, Speed = 1.5 });
        PodHandle pod = vpod.Pod(2);
        await pod.PauseClockAsync();
        AddedFault fault = await pod.AddFaultAsync(Faults.SlowBoot(Hour));
        string off = await pod.PowerOffAsync();
        await pod.PowerOnAsync();
        Equal((7u, Power.Booting), (vpod.Seed, (await pod.StatusAsync()).Power));
        VpodException late = await Refusal(() => pod.WaitAsync(MissionState.WaitingForEgg, within: Moment));
        Equal(("deadline_exceeded", "WAIT_TIMEOUT"), (late.Code, late.Reason));
        Has(late.Message, "pod 2");
        await pod.AdvanceClockAsync(Hour);
        await pod.WaitAsync(power: Power.Off, after: off);
        await pod.WaitAsync(eggKept: false);
        await fault.RemoveAsync();
        Equal("INVALID_FIELD", (await Refusal(() => pod.AddFaultAsync(Faults.Refuse(), on: "run,stop"))).Reason);
        Equal("INVALID_FIELD", (await Refusal(() => pod.AddFaultAsync(Faults.Refuse(), on: ""))).Reason);
        Has((await Refusal(() => pod.VerifyAsync(order: ["rnu"]))).Message, "or give a message");
        Equal("FAULT_NOT_FOUND", (await Refusal(fault.RemoveAsync)).Reason);
    }

    public static async Task AMissionIsVerified()
    {
        using VpodClient vpod = await VpodClient.StartAsync();
        await vpod.VpodctlAsync("console", "mission", "--pod=1,2", "--drive-clock");
        PodSet pods = vpod.Pods(1, 2);
        await pods.VerifyAsync(order: ["egg-file", "run", "running-mission", "stop"], eggPilots: pods.Addresses, eggFields: ["mission.map"], noEggFields: ["a=b"]);
        await pods.VerifyAsync(message: MungaMessage.Abort, times: 0, nothingUnexpected: true);
        Equal("EXPECTATION_FAILED", (await Refusal(() => vpod.Pods().VerifyAsync(message: MungaMessage.Run))).Reason);
        Equal(2u, (await vpod.Pod(1).EggAsync()).Summary!.PilotCount);
        Has((await vpod.Pod(1).LogAsync([EventKind.Frame], limit: 1)).Single().Text, "received Stop");
        const string Odd = "a \\\"b\" 'c' é $d \\";
        await vpod.VpodctlAsync("fault", "add", "--pod=1", "fail-call", "--method=LaunchApp", "--error", Odd);
        Equal(Odd, (await vpod.Pod(1).StatusAsync()).Faults[0].FailCall!.Error);
    }

    public static async Task ALeaseIsHeldCountedFromOneAndReleased()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Pods = 3 });
        using (await vpod.LeaseAsync())
        using (VpodClient leased = await vpod.LeaseAsync(2, ttl: TimeSpan.FromSeconds(3)))
        {
            await leased.Pod(1).PowerOffAsync();
            Has((await Refusal(() => leased.Pod(3).PowerOnAsync())).Message, "the lease has");
            Equal("POD_LEASED", (await Refusal(vpod.Pod(2).PowerOnAsync)).Reason);
            Equal("WAIT_TIMEOUT", (await Refusal(() => vpod.LeaseAsync(within: TimeSpan.FromSeconds(3.5)))).Reason);
        }
        Equal(0, (await vpod.Api.ListLeasesAsync(new())).Leases.Count);
        Equal(Power.On, (await vpod.Pod(2).StatusAsync()).Power);
    }

    public static async Task AWatchResumesWithNoGap()
    {
        using VpodClient vpod = await VpodClient.StartAsync();
        var (listener, links) = (new TcpListener(IPAddress.Loopback, 0), new ConcurrentQueue<TcpClient>());
        listener.Start();
        _ = Task.Run(async () =>
        {
            while (await listener.AcceptTcpClientAsync() is { } near)
            {
                var far = new TcpClient("127.0.0.1", new Uri("http://" + vpod.Server).Port);
                links.Enqueue(near);
                _ = Task.WhenAll(near.GetStream().CopyToAsync(far.GetStream()), far.GetStream().CopyToAsync(near.GetStream()));
            }
        });
        using VpodClient relayed = await VpodClient.ConnectAsync(new() { Server = listener.LocalEndpoint.ToString() });
        using EventWatch watch = await relayed.Pods().WatchAsync([EventKind.Power], within: Hour);
        await vpod.Pod(1).PowerOffAsync();
        Equal(1u, (await watch.NextAsync()).Pod);
        while (links.TryDequeue(out TcpClient? link))
        {
            link.Close();
        }
        await vpod.Pods(2, 3).PowerOffAsync();
        Equal(5u, (await watch.NextAsync()).Pod + (await watch.NextAsync()).Pod);
        using EventWatch brief = await relayed.Pods().WatchAsync(within: Moment);
        Equal("WAIT_TIMEOUT", (await Refusal(brief.NextAsync)).Reason);
        using EventWatch stale = await vpod.Pods().WatchAsync(after: "nonsense");
        Equal("INVALID_FIELD", (await Refusal(stale.NextAsync)).Reason);
    }

    public static async Task NothingIsNeitherAllPodsNorACheckThatHolds()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Pods = 22 });
        Has((await Thrown<ArgumentException>(() => vpod.Pods([]).PowerOffAsync())).Message, "no pod to choose");
        Has((await Refusal(() => vpod.Pod(23).PowerOffAsync())).Message, "19, 20 and 2 more");
        PodSet pods = vpod.Pods();
        await Thrown<ArgumentException>(() => pods.WaitAsync());
        await Thrown<ArgumentException>(() => pods.LogAsync(limit: 0));
        Func<Task>[] checks = [() => pods.VerifyAsync(), () => pods.VerifyAsync([]), () => pods.VerifyAsync(order: []), () => pods.VerifyAsync(eggPilots: [])];
        foreach (Func<Task> check in checks)
        {
            Equal("invalid_argument", (await Refusal(check)).Code);
        }
    }

    public static async Task AStartThatFailsSaysWhy()
    {
        File.WriteAllText("bad.toml", "pdos = 3");
        Has((await Refusal(() => VpodClient.StartAsync(new() { Config = "bad.toml" }))).Message, "pdos");
    }
}
