using System;
using System.Diagnostics;
using System.Globalization;
using System.IO;
using System.IO.Compression;
using System.Linq;
using System.Text.RegularExpressions;
using System.Threading.Tasks;
using static Vpod.Tests.Program;

namespace Vpod.Tests;

/// <summary>The report and the trace of a failed test.</summary>
internal static class ReportTests
{
    internal static readonly byte[] Key = [.. Enumerable.Range(100, 32).Select(it => (byte)it)];
    internal static readonly string KeyDigits = BitConverter.ToString(Key).Replace("-", "");

    public static async Task EachFailureHasATraceOfItsOwnWithAUsableName()
    {
        string folder = Path.GetRandomFileName();
        using var fixture = new VpodFixture(new() { Traces = folder });
        await Refusal(() => fixture.RunAsync(Fail, "::"));
        await Refusal(() => fixture.RunAsync(Fail, "::"));
        Equal(2, Directory.GetFiles(folder, "test-*.zip").Length);
    }

    public static async Task ATildeIsTheHomeFolder()
    {
        string home = Environment.GetFolderPath(Environment.SpecialFolder.UserProfile);
        string name = Path.GetRandomFileName();
        Has((await Refusal(() => VpodClient.StartAsync(new() { Config = $"~/{name}" }))).Message, Path.Combine(home, name));
    }

    public static async Task NoKeyIsInTheReportOrTheTrace()
    {
        using var fixture = new VpodFixture();
        VpodException failure = await Refusal(() => fixture.RunAsync(async vpod =>
        {
            await vpod.Pod(1).ProvisionAsync(Key);
            throw new InvalidOperationException($"wrong key {KeyDigits}");
        }));
        foreach (string text in (string[])[failure.ToString(), TextOfTrace(failure.Message)])
        {
            Has(text, "wrong key <hidden>");
            Lacks(text, KeyDigits);
        }
        Has(failure.StackTrace!, nameof(NoKeyIsInTheReportOrTheTrace));
    }

    public static async Task AFailureIsToldOnceAndEndsWithTheCommandThatOpensItsTrace()
    {
        using var fixture = new VpodFixture();
        VpodException failure = await Refusal(() => fixture.RunAsync(FailWithACause));
        // A program prints the exception whole. A framework prints the message and the stack of it and of each inner one.
        Equal(null, failure.InnerException);
        foreach (string output in (string[])[failure.ToString(), failure.Message + failure.StackTrace])
        {
            foreach (string part in (string[])["InvalidOperationException: it failed", "it failed", "the site file is missing", nameof(FailWithACause), "The seed was"])
            {
                Assert(Regex.Matches(output, part) is { Count: 1 }, $"\"{part}\" is not once in: {output}");
            }
        }
        Has(failure.ToString().Split('\n').Last(), "To see the run");
    }

    public static async Task AFailureThatIsCutForATraceIsMarked()
    {
        using VpodClient vpod = await VpodClient.StartAsync(new() { Key = Key });
        string file = Path.GetRandomFileName();
        // With its keys hidden, the text is so short that the server cuts no more.
        await vpod.Pods().SaveTraceAsync(file, failure: string.Concat(Enumerable.Repeat(KeyDigits, 2000)));
        Has(TextOfTrace($"trace show {file}"), "<hidden>...");
    }

    public static async Task AServersOutputThatIsCutIsMarked()
    {
        string message = (await Refusal(() => VpodClient.StartAsync(new() { Config = ConfigWithAdapter("fail-at-length") }))).Message;
        Has(message, "(earlier lines are left out)");
    }

    public static async Task AnyTextOfAFailureReachesTheReport()
    {
        using var fixture = new VpodFixture();
        VpodException failure = await Refusal(() => fixture.RunAsync(_ => throw new InvalidOperationException("\u00e9\0 \ud83d\ude80 \ud83d")));
        Has(failure.Message, "\u00e9\0 \ud83d\ude80 \ufffd");
        Has(failure.Message, "To see the run");
    }

    public static async Task AFailureIsKeptIfVpodctlIsMissing()
    {
        using var fixture = new VpodFixture();
        string? programs = Environment.GetEnvironmentVariable("VPOD_BIN");
        VpodException failure = await Refusal(() => fixture.RunAsync(vpod =>
        {
            Environment.SetEnvironmentVariable("VPOD_BIN", "no-such-folder");
            return Fail(vpod);
        }));
        Environment.SetEnvironmentVariable("VPOD_BIN", programs);
        Has(failure.Message, "it failed\nThe report cannot be made");
    }

    public static async Task TheTraceHasWhatAFailedVpodctlPrinted()
    {
        using var fixture = new VpodFixture();
        VpodException failure = await Refusal(() => fixture.RunAsync(async vpod =>
        {
            await Refusal(() => vpod.VpodctlAsync("status", "--pod=99"));
            await Fail(vpod);
        }));
        Has(TextOfTrace(failure.Message), "vpodctl exited with 1\nerror: ");
    }

    public static async Task TheReportHasWhatTheAdapterPrinted()
    {
        using var fixture = new VpodFixture(new() { Config = ConfigWithAdapter("noisy-adapter") });
        string report = (await Refusal(() => fixture.RunAsync(Fail))).Message;
        Has(report, "The server's log:");
        Has(report, "the wire DLL is missing");
    }

    public static async Task TheReportHasWhatAServerPrintedBeforeItDied()
    {
        using var fixture = new VpodFixture();
        VpodException failure = await Refusal(() => fixture.RunAsync(async vpod =>
        {
            string[] records = Directory.GetFiles(Path.Combine(Environment.GetEnvironmentVariable("VPOD_HOME")!, "servers"), "*.json");
            string record = records.Select(File.ReadAllText).Single(it => it.Contains($"\"{vpod.Server}\""));
            Process.GetProcessById(int.Parse(Regex.Match(record, @"processId\D+(\d+)").Groups[1].Value, CultureInfo.InvariantCulture)).Kill();
            // The server answers until it has gone.
            for (var waited = Stopwatch.StartNew(); waited.Elapsed.TotalMinutes < 1;)
            {
                await vpod.Pods().CursorAsync();
            }
        }));
        Has(failure.Message, "The server has exited with ");
        Has(failure.Message, "ready");
        await fixture.RunAsync(vpod => vpod.Pod(1).RebootAsync());
    }

    public static async Task AnAssertionOfNUnitGoesOnAsItIsAndTheReportIsPrinted()
    {
        using var fixture = new VpodFixture();
        TextWriter output = Console.Out;
        using var captured = new StringWriter();
        Console.SetOut(captured);
        await Thrown<NUnit.Framework.AssertionException>(() => fixture.RunAsync(_ => throw new NUnit.Framework.AssertionException()));
        Console.SetOut(output);
        Has(captured.ToString(), "To see the run");
    }

    internal static string TracePath(string report) => Regex.Match(report, "trace show (.*)").Groups[1].Value.Trim('\'', '"');

    /// <summary>All the entries of the trace that a report names.</summary>
    internal static string TextOfTrace(string report)
    {
        using var trace = new ZipArchive(File.OpenRead(TracePath(report)));
        return string.Concat(trace.Entries.Select(it => new StreamReader(it.Open()).ReadToEnd()));
    }

    private static Task FailWithACause(VpodClient vpod) => throw new InvalidOperationException("it failed", new IOException("the site file is missing"));

    private static Task Fail(VpodClient vpod) => throw new InvalidOperationException("it failed");
}
