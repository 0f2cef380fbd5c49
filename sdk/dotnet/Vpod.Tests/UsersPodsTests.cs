using System;
using System.IO;
using System.IO.Compression;
using System.Linq;
using System.Threading.Tasks;
using Vpod.V1;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

/// <summary>With its defaults, the fixture leaves a user's keys, apps and games as they are.</summary>
internal static class UsersPodsTests
{
    private const string Game = "the user's game";

    public static Task ExportedVariablesGiveItNoPods() => OverUsersPods(async (users, folder) =>
    {
        string cursor = await users.Pods().CursorAsync();
        await WithVariables(
            FliesTwice.TwoMissions,
            ("VPOD_SERVER", users.Server), ("VPOD_LEASED_ADDRESSES", string.Join(",", users.Addresses)), ("VPOD_DATA_DIR", folder),
            ("VPOD_GAMES_ROOT", folder), ("VPOD_TOKEN_FILE", "gone"), ("VPOD_LAB", "gone"));
        Equal(0, (await users.Pods().LogAsync([EventKind.Frame], cursor)).Count);
    });

    public static Task LeaseRunDoesNotWipe() => OverUsersPods((users, _) => FlyUnder(users, "lease", "run", "--count=2"));

    public static Task RunDoesNotWipe() => OverUsersPods((users, _) => FlyUnder(users, "run", "--pods=2", $"--server={users.Server}"));

    public static Task AStaleLeaseIsAnErrorAndTouchesNothing() => OverUsersPods(async (users, _) =>
    {
        string token = (await users.Api.AcquireLeaseAsync(new() { Holder = "earlier", Count = 2 })).Lease!.Token;
        await users.Api.ReleaseLeaseAsync(new() { Token = token });
        string cursor = await users.Pod(1).StopGameAsync();
        VpodException error = await Refusal(() => WithVariables(FliesTwice.TwoMissions, ("VPOD_SERVER", users.Server), ("VPOD_LEASE", token)));
        Has(error.Message, "the lease in VPOD_LEASE cannot be confirmed");
        Equal(0, (await users.Pod(1).LogAsync(after: cursor)).Count);
    });

    private static async Task FlyUnder(VpodClient users, params string[] command)
    {
        Has(await users.VpodctlAsync([.. command, "--", .. Self(nameof(FliesTwice))]), $"server: {users.Server}");
    }

    /// <summary>Gives each pod of a server a key, an app and a game, and finds them unchanged after the work.</summary>
    private static async Task OverUsersPods(Func<VpodClient, string, Task> work)
    {
        using (var package = new ZipArchive(File.Create("game.zip"), ZipArchiveMode.Create))
        using (var program = new StreamWriter(package.CreateEntry("Mine/mine.exe").Open()))
        {
            program.Write(Game);
        }
        using VpodClient users = await VpodClient.StartAsync(new() { Pods = 2 });
        await users.Pods().ProvisionAsync(ReportTests.Key);
        await users.VpodctlAsync("console", "install", "game.zip", "--all", "--drive-clock", "--exe=Mine/mine.exe", "--name=Mine", $"--key={ReportTests.KeyDigits}");
        await users.Pods().VerifyAsync(installPhase: InstallPhase.Complete, times: 1);
        string folder = (await users.Api.GetServerAsync(new())).DataDir;
        Equal(2, Directory.GetFiles(folder, "mine.exe", SearchOption.AllDirectories).Count(it => File.ReadAllText(it) == Game));
        string before = Contents(folder);

        await work(users, folder);

        Equal(before, Contents(folder));
        Has(await users.VpodctlAsync("apps", "--pod=2"), "Mine");
        Equal(true, (await users.Pod(1).StatusAsync()).Provisioning!.Provisioned);
    }

    private static string Contents(string folder)
    {
        static string Bytes(string file) => Convert.ToBase64String(File.ReadAllBytes(file));
        string[] files = Directory.GetFiles(Path.Combine(folder, "pods"), "*", SearchOption.AllDirectories);
        return string.Join("\n", files.OrderBy(it => it, StringComparer.Ordinal).Select(it => $"{it} {Bytes(it)}"));
    }

    private static async Task WithVariables(Func<Task> work, params (string Name, string Value)[] variables)
    {
        Array.ForEach(variables, it => Environment.SetEnvironmentVariable(it.Name, it.Value));
        try
        {
            await work();
        }
        finally
        {
            Array.ForEach(variables, it => Environment.SetEnvironmentVariable(it.Name, null));
        }
    }
}

/// <summary>A user's tests, which those above run.</summary>
[NeedsSetup]
internal static class FliesTwice
{
    public static async Task TwoMissions()
    {
        using var fixture = new VpodFixture();
        for (int test = 0; test < 2; test++)
        {
            await fixture.RunAsync(vpod =>
            {
                Console.WriteLine($"server: {vpod.Server}");
                return vpod.VpodctlAsync("console", "mission", "--all", "--drive-clock");
            });
        }
    }
}
