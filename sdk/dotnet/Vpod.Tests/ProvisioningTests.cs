using System.IO;
using System.Linq;
using System.Net.Sockets;
using System.Text;
using System.Threading.Tasks;
using Vpod.V1;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

/// <summary>Provisioning through an adapter, on vPOD's sockets and on the adapter's own.</summary>
internal static class ProvisioningTests
{
    public static async Task AnAdapterProvisionsOnTheServersSockets()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Config = ConfigWithAdapter("stream-adapter") });
        using var udp = new UdpClient();
        udp.Send(Encoding.ASCII.GetBytes("bay"), 3, vpod.Addresses[0], Helpers.ProvisioningPort);
        await DeliverKeyAsync(vpod.Addresses[0]);
        await vpod.Pods().WaitAsync(provisioned: true);
        Equal("bay", (await vpod.Pod(1).StatusAsync()).Provisioning!.Network!.Name);
    }

    public static async Task EightPodsAreProvisionedAtOnceOnTheAdaptersSockets()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Pods = 8, Config = ConfigWithAdapter("socket-adapter") });
        await vpod.Pod(2).PowerOffAsync();
        Equal(null, TryConnect(vpod.Addresses[1]));
        await vpod.Pods().RestoreAsync(wipe: true);
        for (int number = 8; number >= 1; number--)
        {
            string requestId = (await vpod.Pod(number).StatusAsync()).Provisioning!.RequestId;
            Equal(requestId, await DeliverKeyAsync(vpod.Pod(number).Address));
        }
        await vpod.Pods().WaitAsync(provisioned: true);
        await vpod.VpodctlAsync("console", "volume", "--all", $"--key={ReportTests.KeyDigits}");
        Pod last = await vpod.Pod(8).StatusAsync();
        Equal(("bay 8", 0), (last.Provisioning!.Network!.Name, last.Warnings.Count));
    }

    public static async Task ALibraryThatServesOnePodIsNamedAndThePodsTakeTurns()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Pods = 3, Config = ConfigWithAdapter("one-port-adapter") });
        await Eventually(async () => (await vpod.Pods().LogAsync()).Count(it => it.Text.Contains("only one pod at a time")) >= 2);
        string shared = vpod.Addresses[0].Remove(vpod.Addresses[0].LastIndexOf('.')) + ".200";
        for (int done = 1; done <= 3; done++)
        {
            await DeliverKeyAsync(shared);
            await Eventually(async () => (await vpod.Api.ListPodsAsync(new())).Pods.Count(it => it.Provisioning!.Provisioned) == done);
        }
    }

    public static async Task AFailureOfTheLibraryIsThePodsWarning()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Config = ConfigWithAdapter("failing-adapter") });
        await Eventually(async () => (await vpod.Pod(1).StatusAsync()).Warnings.Any(it => it.Contains("no licence")));
    }

    private static TcpClient? TryConnect(string address)
    {
        try
        {
            return new(address, Helpers.ProvisioningPort);
        }
        catch (SocketException)
        {
            return null;
        }
    }

    /// <summary>Returns the request ID that the pod has sent.</summary>
    private static async Task<string?> DeliverKeyAsync(string address)
    {
        TcpClient? connected = null;
        await Eventually(() => Task.FromResult((connected = TryConnect(address)) is not null));
        using TcpClient pod = connected!;
        string? requestId = await new StreamReader(pod.GetStream()).ReadLineAsync();
        await pod.GetStream().WriteAsync(ReportTests.Key, 0, 32);
        return requestId;
    }
}
