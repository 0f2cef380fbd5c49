using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Runtime.CompilerServices;
using System.Security.Cryptography.X509Certificates;
using System.Text.RegularExpressions;
using System.Threading;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>The pods of a fixture, and where its traces go.</summary>
public sealed class FixtureOptions : StartOptions
{
    /// <summary>The folder for the traces of failed tests.</summary>
    public string Traces { get; set; } = "vpod-traces";

    /// <summary>As in <see cref="ConnectOptions"/>, for pods that were given.</summary>
    public X509Certificate2? ClientCertificate { get; set; }
}

/// <summary>
/// Fresh pods for one test after another, in any test framework: eight on a server of its own, or
/// those that vpodctl lease run, run or explore has given.
/// </summary>
public class VpodFixture : IDisposable
{
    /// <summary>All the fixtures of a process share the given pods, so their tests take turns.</summary>
    private static readonly SemaphoreSlim GivenTurn = new(1);

    /// <summary>Under vpodctl run, once a fixture has changed it.</summary>
    private static double? speedOfRun;

    private readonly FixtureOptions options;
    private readonly SemaphoreSlim ownTurn = new(1);
    private readonly bool isGiven = ConnectOptions.Variable("VPOD_LEASED_ADDRESSES") is not null;
    private VpodClient? whole, current;
    private string cursor = "";

    /// <summary>With the default options. xUnit allows one constructor, so there derive a class from this one.</summary>
    public VpodFixture() : this(new())
    {
    }

    /// <summary>The server starts with the first test.</summary>
    public VpodFixture(FixtureOptions options) => this.options = options;

    private bool IsRun => isGiven && ConnectOptions.Variable("VPOD_RUN") == "1";

    /// <summary>Runs a test on fresh pods. Its failure gains the seed and the last events, and leaves a trace.</summary>
    public async Task RunAsync(Func<VpodClient, Task> test, [CallerMemberName] string name = "")
    {
        SemaphoreSlim turn = isGiven ? GivenTurn : ownTurn;
        // The test runs in its framework's own context.
        await turn.WaitAsync().ConfigureAwait(true);
        try
        {
            VpodClient client = await BeginAsync().ConfigureAwait(true);
            try
            {
                await test(client).ConfigureAwait(false);
            }
            // Frameworks throw these to end a test that has not failed.
            catch (Exception failure) when (!Regex.IsMatch(failure.GetType().Name, "^(Assert)?(Ignore|Skip|Inconclusive|Success)Exception$"))
            {
                string report = await ReportAsync(name, failure.Message).ConfigureAwait(false);
                var refusal = failure as VpodException;
                throw new VpodException($"{failure.Message}\n{report}", refusal?.Code ?? "unknown", refusal?.Reason ?? "", failure);
            }
        }
        finally
        {
            turn.Release();
        }
    }

    /// <summary>The first half of <see cref="RunAsync"/>, for a framework's set-up: it returns fresh pods.</summary>
    public async Task<VpodClient> BeginAsync()
    {
        EndTest();
        if (isGiven)
        {
            await BeginGivenAsync().ConfigureAwait(false);
        }
        else if (!await TryRestoreAsync().ConfigureAwait(false))
        {
            whole?.Dispose();
            whole = null;
            whole = await VpodClient.StartAsync(options).ConfigureAwait(false);
            cursor = whole.Api.About.Cursor;
        }
        int count = whole!.Members.Count, wanted = isGiven ? options.Pods ?? count : count;
        return current = wanted <= count ? whole.ForTest(wanted, cursor, !IsRun) : throw new VpodException($"the test needs {wanted} pods, and got {count}");
    }

    /// <summary>The second half, for the tear-down of a failed test: it saves the trace, and returns the text to show.</summary>
    public async Task<string> ReportAsync(string name, string failure)
    {
        VpodClient client = current ?? throw new InvalidOperationException("no test has begun");
        List<string> lines = [$"The seed was {client.Seed}{(isGiven ? "" : $"; VPOD_SEED={client.Seed} gives the same faults")}."];
        if (client.Members.Where((it, index) => it.Number != index + 1 || it.Api.Options.Name is not null).Any())
        {
            lines.Add($"The test's pods, from 1, have these names in the lab: {string.Join(", ", client.Members.Select(it => LastEvents.Name(it.Api, it.Number)))}.");
        }
        string trace = Path.GetFullPath(Path.Combine(options.Traces, FileName(name)));
        try
        {
            lines.AddRange(await LastEvents.LinesAsync(client).ConfigureAwait(false));
            // vpodctl run and explore leave their own.
            if (!IsRun)
            {
                await client.Pods().SaveTraceAsync(trace, failure: $"{name}: {failure}").ConfigureAwait(false);
                lines.Add($"To see the run: {Programs.Shown("vpodctl")} trace show \"{trace}\"");
            }
        }
        catch (Exception error) when (error is VpodException or IOException or UnauthorizedAccessException)
        {
            lines.Add($"No trace was saved: {error.Message}");
        }
        return string.Join("\n", lines);
    }

    /// <summary>Ends its server.</summary>
    public void Dispose()
    {
        EndTest();
        whole?.Dispose();
        ownTurn.Dispose();
        GC.SuppressFinalize(this);
    }

    /// <summary>Tests may share a name, as the cases of one method do.</summary>
    private static string FileName(string test)
    {
        string plain = Regex.Replace(test, "[^A-Za-z0-9_]+", "-").Trim('-');
        return $"{plain.Substring(0, Math.Min(plain.Length, 80))}-{Guid.NewGuid().ToString("N").Substring(0, 8)}.zip";
    }

    /// <summary>Gives back the leases that it left.</summary>
    private void EndTest()
    {
        try
        {
            current?.Dispose();
        }
        catch (VpodException)
        {
            // There is no test to blame, and the next restore finds what is wrong.
        }
    }

    private async Task BeginGivenAsync()
    {
        if (whole is null && (options.Seed, options.Config) != default)
        {
            Console.Error.WriteLine("vpod: the pods were given, so Seed and Config are unused");
        }
        whole ??= await VpodClient.ConnectAsync(new() { ClientCertificate = options.ClientCertificate }).ConfigureAwait(false);
        cursor = await (IsRun ? whole.Pods().CursorAsync() : whole.Pods().RestoreAsync(wipe: true)).ConfigureAwait(false);
        if (IsRun && (options.Speed ?? speedOfRun).HasValue)
        {
            speedOfRun ??= (await whole.Pod(1).StatusAsync().ConfigureAwait(false)).Clock!.Speed;
        }
        if ((options.Speed ?? speedOfRun) is { } speed)
        {
            await whole.Pods().SetClockSpeedAsync(speed).ConfigureAwait(false);
        }
    }

    /// <summary>The last test may have added or removed pods, left a lease, or ended the server.</summary>
    private async Task<bool> TryRestoreAsync()
    {
        static (uint, string) Identity(Member it) => (it.Number, it.Address);
        try
        {
            if (whole is null || !(await VpodClient.ListAsync(whole.Api).ConfigureAwait(false)).Select(Identity).SequenceEqual(whole.Members.Select(Identity)))
            {
                return false;
            }
            cursor = await whole.Pods().RestoreAsync(wipe: true).ConfigureAwait(false);
            return true;
        }
        catch (VpodException)
        {
            return false;
        }
    }
}
