using System;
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
    private static readonly string[] LeaseVariables = ["VPOD_LEASED_SERVERS", "VPOD_LEASE"];

    /// <summary>All the fixtures of a process share the given pods, so their tests take turns.</summary>
    private static readonly SemaphoreSlim GivenTurn = new(1);

    /// <summary>Under vpodctl run, once a fixture has changed it.</summary>
    private static double? speedOfRun;

    private readonly FixtureOptions options;
    private readonly SemaphoreSlim ownTurn = new(1);

    /// <summary>Only a lease gives pods. An address or a server may have been exported for other work.</summary>
    private readonly string[] leaseVariables = [.. LeaseVariables.Where(it => ConnectOptions.Variable(it) is not null)];

    private bool leaseWipes;
    private VpodClient? whole, current;
    private string cursor = "";

    /// <summary>With the default options. xUnit allows one constructor, so there derive a class from this one.</summary>
    public VpodFixture() : this(new())
    {
    }

    /// <summary>The server starts with the first test.</summary>
    public VpodFixture(FixtureOptions options) => this.options = options;

    private bool IsGiven => leaseVariables.Length > 0;

    private bool IsRun => IsGiven && ConnectOptions.Variable("VPOD_RUN") == "1";

    /// <summary>Runs a test on fresh pods. Its failure gains the seed and the last events, and leaves a trace.</summary>
    public async Task RunAsync(Func<VpodClient, Task> test, [CallerMemberName] string name = "")
    {
        SemaphoreSlim turn = IsGiven ? GivenTurn : ownTurn;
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
                throw await WithReportAsync(name, failure).ConfigureAwait(false);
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
        if (options.Pods < 1)
        {
            throw new ArgumentException($"Pods takes a whole number from 1, not {options.Pods}");
        }
        EndTest();
        bool isNewServer = false;
        if (IsGiven)
        {
            await BeginGivenAsync().ConfigureAwait(false);
        }
        else if (!await TryRestoreAsync().ConfigureAwait(false))
        {
            whole?.Dispose();
            whole = null;
            whole = await VpodClient.StartAsync(options).ConfigureAwait(false);
            cursor = whole.Api.About.Cursor;
            isNewServer = true;
        }
        int count = IsGiven ? options.Pods ?? whole!.Members.Count : whole!.Members.Count;
        var scope = new Scope
        {
            Start = cursor,
            VerifyStart = IsRun ? cursor : null,
            ServerLogStart = isNewServer ? null : cursor,
            OwnServer = whole!.Scope.OwnServer,
            WhyNoMorePods = WhyNoMorePods(count, whole),
        };
        current = whole.ForTest(count, scope);
        return current;
    }

    /// <summary>The second half, for the tear-down of a failed test: it saves the trace, and returns the text to show.</summary>
    public async Task<string> ReportAsync(string name, string failure) => (await AskForReportAsync(name, failure, []).ConfigureAwait(false)).Report;

    /// <summary>Ends its server.</summary>
    public void Dispose()
    {
        EndTest();
        whole?.Dispose();
        ownTurn.Dispose();
        GC.SuppressFinalize(this);
    }

    /// <summary>The answer has the report, and <paramref name="texts"/> without secrets.</summary>
    private async Task<SharedWork.Answer> AskForReportAsync(string name, string failure, string[] texts)
    {
        VpodClient client = current ?? throw new InvalidOperationException("no test has begun");
        var request = new SharedWork.Request
        {
            Name = Json.Encodable(name),
            Failure = Json.Encodable($"{name}: {failure}"),
            Output = string.Join("\n", client.Scope.FailedCommands.ToArray()),
            Seed = client.Seed,
            SeedOption = IsGiven ? null : "VPOD_SEED",
            Start = client.Scope.Start,
            ServerLogStart = client.Scope.ServerLogStart,
            TraceFolder = IsRun ? null : Files.FullPath(options.Traces),
            Texts = [.. texts.Select(Json.Encodable)],
        };
        try
        {
            SharedWork.Answer answer = await SharedWork.AskAsync("report", client.Servers, client.Members, request).ConfigureAwait(false);
            if (answer.HasSilentServer && client.Scope.OwnServer is { } own)
            {
                SharedWork.Answer exit = await SharedWork.AskAsync("redact", client.Servers, [], new() { Texts = own.DescribeExit() }).ConfigureAwait(false);
                answer.Report = string.Join("\n", [answer.Report, .. exit.Texts]);
            }
            return answer;
        }
        catch (VpodException error)
        {
            // This must not take the place of the test's own failure.
            // Only vpodctl can tell which words are secrets, but none has fewer than 32 characters.
            return new()
            {
                Report = $"The report cannot be made, so every long word is hidden: {error.Message}",
                Texts = [.. texts.Select(it => Regex.Replace(it, @"\S{32,}", "<hidden>"))],
            };
        }
    }

    private async Task<VpodException> WithReportAsync(string name, Exception failure)
    {
        string original = failure.ToString();
        SharedWork.Answer answer = await AskForReportAsync(name, failure.Message, [failure.Message, original]).ConfigureAwait(false);
        string message = answer.Texts[0];
        string redacted = answer.Texts[1];
        // Frameworks print the inner exception too. One that has a secret is replaced by its text, with its stack.
        Exception inner = redacted == original ? failure : new VpodException(redacted);
        var refusal = failure as VpodException;
        return new($"{message}\n{answer.Report}", refusal?.Code ?? "unknown", refusal?.Reason ?? "", inner);
    }

    private string? WhyNoMorePods(int count, VpodClient all)
    {
        if (count < all.Members.Count)
        {
            return $"since the test asks for {count}";
        }
        return IsRun ? "all that the run has" : all.Scope.WhyNoMorePods;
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
            Warnings.Show(["the pods were given, so Seed and Config are unused"]);
        }
        whole ??= await ConnectToLeaseAsync().ConfigureAwait(false);
        if (options.Pods > whole.Members.Count)
        {
            throw new VpodException($"the test needs {options.Pods} pods, and got {whole.Members.Count}");
        }
        cursor = await (IsRun ? whole.Pods().CursorAsync() : whole.Pods().RestoreAsync(leaseWipes)).ConfigureAwait(false);
        if (IsRun && (options.Speed ?? speedOfRun).HasValue)
        {
            speedOfRun ??= (await whole.Pod(1).StatusAsync().ConfigureAwait(false)).Clock!.Speed;
        }
        if ((options.Speed ?? speedOfRun) is { } speed)
        {
            await whole.Pods().SetClockSpeedAsync(speed).ConfigureAwait(false);
        }
    }

    /// <summary>Each server confirms its part of the lease, and says if it was taken with --wipe.</summary>
    private async Task<VpodClient> ConnectToLeaseAsync()
    {
        VpodClient? client = null;
        try
        {
            client = await VpodClient.ConnectAsync(new() { ClientCertificate = options.ClientCertificate }).ConfigureAwait(false);
            var renewals = client.Servers.Select(it => it.RenewLeaseAsync(new() { Token = it.Options.Lease ?? "" }));
            leaseWipes = (await Task.WhenAll(renewals).ConfigureAwait(false)).All(it => it.Lease!.Wipe);
            return client;
        }
        catch (Exception error) when (error is VpodException or IOException or UnauthorizedAccessException or ArgumentException)
        {
            client?.Dispose();
            string names = string.Join(" and ", leaseVariables);
            string message = $"the lease in {names} cannot be confirmed, so no pod was touched: {error.Message}\n"
                + $"Use `vpodctl lease run`, or unset {names} for a server of the tests' own.";
            var refusal = error as VpodException;
            throw new VpodException(message, refusal?.Code ?? "unknown", refusal?.Reason ?? "", error);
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
