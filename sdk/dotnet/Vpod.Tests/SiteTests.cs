using System;
using System.IO;
using System.Linq;
using System.Net;
using System.Net.Sockets;
using System.Threading.Tasks;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

/// <summary>A site's own addresses and key.</summary>
internal static class SiteTests
{
    public static async Task EachTestHasTheSitesAddressesAndGetsItsKeyBack()
    {
        using VpodClient block = await VpodClient.StartAsync(new() { Pods = 1 });
        using var fixture = new VpodFixture(new() { Bind = AddressIn(block), Key = ReportTests.Key });
        for (int test = 0; test < 2; test++)
        {
            await fixture.RunAsync(async vpod =>
            {
                Equal(AddressIn(block), vpod.Addresses[0]);
                await vpod.VpodctlAsync("console", "volume", "--all", $"--key={ReportTests.KeyDigits}");
                await vpod.Pods().ProvisionAsync();
            });
        }
    }

    public static async Task FixturesTakeTurnsWhetherTheyAreBusyOrIdle()
    {
        using VpodClient block = await VpodClient.StartAsync(new() { Pods = 1 });
        VpodFixture[] fixtures = [.. Enumerable.Range(0, 3).Select(_ => new VpodFixture(new() { Bind = AddressIn(block), Pods = 2 }))];
        await Task.WhenAll(fixtures.Concat(fixtures).Select(it => it.RunAsync(async vpod =>
        {
            await vpod.VpodctlAsync("console", "mission", "--all", "--drive-clock");
            await vpod.Pods().VerifyAsync(flew: 1);
        })));
        foreach (VpodFixture fixture in fixtures)
        {
            await fixture.BeginAsync();
            await fixture.EndAsync();
        }
        Array.ForEach(fixtures, it => it.Dispose());
    }

    public static async Task ATakenAddressABadOneAndAShortKeyAreNamed()
    {
        using VpodClient block = await VpodClient.StartAsync(new() { Pods = 1 });
        var other = new TcpListener(IPAddress.Parse(AddressIn(block)), 1501);
        other.Start();
        Has((await Refusal(() => VpodClient.StartAsync(new() { Bind = AddressIn(block) }))).Message, $"{AddressIn(block)}:1501");
        other.Stop();
        Has((await Thrown<ArgumentException>(() => VpodClient.StartAsync(new() { Bind = "11" }))).Message, "IPv4");
        Has((await Thrown<ArgumentException>(() => VpodClient.StartAsync(new() { Key = new byte[16] }))).Message, "32 bytes");
    }

    public static async Task AConfigsAddressThatIsIgnoredGivesAWarning()
    {
        File.WriteAllText("site.toml", "bind = '127.0.0.11'");
        TextWriter errors = Console.Error;
        using var captured = new StringWriter();
        Console.SetError(captured);
        (await VpodClient.StartAsync(new() { Config = "site.toml" })).Dispose();
        Console.SetError(errors);
        Has(captured.ToString(), "puts pods at 127.0.0.11, and that is ignored");
    }

    /// <summary>The server keeps other tests off the addresses of its block.</summary>
    private static string AddressIn(VpodClient block) => block.Addresses[0] + "1";
}
