using System;
using System.Collections.Generic;
using System.Globalization;
using System.Linq;
using System.Net.Sockets;
using System.Threading;
using System.Threading.Tasks;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

/// <summary>Commands and consoles that a test starts.</summary>
internal static class CommandTests
{
    public static async Task ACommandGetsItsPodsAndThrowsIfItFailsOrHangs()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Pods = 2 });
        var environment = new Dictionary<string, string> { ["SITE"] = "museum" };
        CommandResult result = await vpod.RunCommandAsync(Self("--helper", "print", "VPOD_LEASED_ADDRESSES", "SITE"), environment: environment);
        Equal($"{string.Join(",", vpod.Addresses)} museum", result.Output.Trim());
        Has((await Refusal(() => vpod.RunCommandAsync(Self("--helper", "fail")))).Message, "exited with 4. It printed:\n  | no site file");
        Equal(4, (await vpod.RunCommandAsync(Self("--helper", "fail"), check: false)).ExitCode);
        Equal("deadline_exceeded", (await Refusal(() => vpod.RunCommandAsync(Self("--helper", "hold-port"), TimeSpan.FromMilliseconds(50)))).Code);
        Has((await Refusal(() => vpod.StartConsoleAsync(["no-such-console"]))).Message, "cannot run no-such-console");
    }

    public static async Task AConsoleAndItsChildEndWithTheTestAndAreInItsReport()
    {
        using var fixture = new VpodFixture();
        string port = "";
        VpodException failure = await Refusal(() => fixture.RunAsync(async vpod =>
        {
            RunningConsole console = await vpod.StartConsoleAsync(Self("--helper", "start-child"));
            await Eventually(async () => (port = await console.OutputAsync()).Contains("\n"));
            Equal(false, IsClosed(port));
            CommandResult told = await vpod.RunCommandAsync(Self("--helper", "print", "VPOD_CONSOLE_PID"));
            Equal($"{console.ProcessId}", told.Output.Trim());
            throw new InvalidOperationException("it failed");
        }));
        Has(failure.Message, $"is still running. It printed:\n  | {port.Trim()}");
        Has(ReportTests.TextOfTrace(failure.Message), port.Trim());
        await Eventually(() => Task.FromResult(IsClosed(port)));
    }

    public static async Task AConsoleThatEndsUnnoticedFailsItsTest()
    {
        using var fixture = new VpodFixture();
        await fixture.RunAsync(async vpod => Equal(4, (await (await vpod.StartConsoleAsync(Self("--helper", "fail"))).WaitAsync()).ExitCode));
        string report = "";
        // The console's last output comes a moment before its end, so the test is tried until it has seen both.
        await Eventually(async () =>
        {
            RunningConsole console = await (await fixture.BeginAsync()).StartConsoleAsync(Self("--helper", "fail"));
            await Eventually(async () => (await console.OutputAsync()).Length > 0 && !IsAlive(console.ProcessId));
            report = await fixture.EndAsync().ContinueWith(it => it.Exception?.InnerException!.Message ?? "", TaskScheduler.Default);
            return report.Length > 0;
        });
        Has(report, "The console ended before its test did");
        Has(report, "To see the run");
    }

    public static async Task RunningCommandsHoldNoThreadOfThePool()
    {
        ThreadPool.GetAvailableThreads(out int before, out _);
        using VpodClient vpod = await VpodClient.StartAsync();
        Task[] waits = [.. Enumerable.Range(0, 6).Select(_ => vpod.VpodctlAsync("wait", "--pod=1", "--power=off", "--within=10m"))];
        await Eventually(() =>
        {
            ThreadPool.GetAvailableThreads(out int now, out _);
            return Task.FromResult(before - now <= 2);
        });
        await vpod.Pod(1).PowerOffAsync();
        await Task.WhenAll(waits);
    }

    private static bool IsAlive(int id) => System.Diagnostics.Process.GetProcesses().Any(it => it.Id == id);

    private static bool IsClosed(string port)
    {
        try
        {
            new TcpClient("127.0.0.1", int.Parse(port, CultureInfo.InvariantCulture)).Close();
            return false;
        }
        catch (SocketException)
        {
            return true;
        }
    }
}
