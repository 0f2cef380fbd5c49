using System;
using System.Runtime.CompilerServices;
using System.Threading;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>
/// Fresh pods for one test after another, in any test framework: eight on a server of its own, or
/// those of the vpodctl lease run, run or explore that has started the tests.
/// </summary>
public class VpodFixture : IDisposable
{
    /// <summary>All the fixtures of a process share a lease's pods, so their tests take turns.</summary>
    private static readonly SemaphoreSlim LeaseTurn = new(1);

    private readonly FixtureOptions options;
    private readonly IPodSource source;
    private readonly SemaphoreSlim ownTurn = new(1);
    private VpodClient? current;
    private bool hasReported;

    /// <summary>With the default options. xUnit allows one constructor, so there derive a class from this one.</summary>
    public VpodFixture() : this(new())
    {
    }

    /// <summary>The server starts with the first test.</summary>
    public VpodFixture(FixtureOptions options)
    {
        this.options = options;
        source = LeasedPods.FromVariables(options) ?? (IPodSource)new OwnPods(options);
    }

    /// <summary>Runs a test on fresh pods. If it fails, it gets a report, and leaves a trace.</summary>
    public async Task RunAsync(Func<VpodClient, Task> test, [CallerMemberName] string name = "")
    {
        SemaphoreSlim turn = source is LeasedPods ? LeaseTurn : ownTurn;
        // The test runs in its framework's own context.
        await turn.WaitAsync().ConfigureAwait(true);
        try
        {
            VpodClient client = await BeginAsync().ConfigureAwait(true);
            try
            {
                await test(client).ConfigureAwait(false);
                await StopConsolesAsync(client).ConfigureAwait(false);
            }
            catch (Exception failure) when (FailureReport.IsFailure(failure))
            {
                if (await Report(client).WrapAsync(name, failure).ConfigureAwait(false) is { } wrapped)
                {
                    throw wrapped;
                }
                throw;
            }
        }
        finally
        {
            await CleanUpAsync().ConfigureAwait(false);
            turn.Release();
        }
    }

    /// <summary>The first part of <see cref="RunAsync"/>, for a framework's set-up: it returns fresh pods.</summary>
    public async Task<VpodClient> BeginAsync()
    {
        await CleanUpAsync().ConfigureAwait(false);
        (current, hasReported) = (null, false);
        if (options.Pods < 1)
        {
            throw new ArgumentException($"Pods takes a whole number from 1, not {options.Pods}");
        }
        try
        {
            return current = await source.BeginTestAsync().ConfigureAwait(false);
        }
        catch
        {
            await CleanUpAsync().ConfigureAwait(false);
            throw;
        }
    }

    /// <summary>For the tear-down of a failed test: it saves the trace, and returns the text to show.</summary>
    public async Task<string> ReportAsync(string name, string failure)
    {
        // Frameworks run the tear-down also after a set-up that has failed.
        if (current is null)
        {
            return "The test got no pods, so it has no report.";
        }
        return (await Report(current).AskAsync(name, failure, []).ConfigureAwait(false)).Report;
    }

    /// <summary>
    /// For the tear-down of every test: it ends the test's consoles, and lets other tests have its addresses. It throws
    /// if a console has ended unnoticed, unless the test has had its report.
    /// </summary>
    public async Task EndAsync()
    {
        try
        {
            if (current is not null && !hasReported)
            {
                await StopConsolesAsync(current).ConfigureAwait(false);
            }
        }
        catch (VpodException failure)
        {
            throw (await Report(current!).WrapAsync("test", failure).ConfigureAwait(false))!;
        }
        finally
        {
            await CleanUpAsync().ConfigureAwait(false);
        }
    }

    /// <summary>Ends its server.</summary>
    public void Dispose()
    {
        CleanUpAsync().GetAwaiter().GetResult();
        source.Dispose();
        ownTurn.Dispose();
        GC.SuppressFinalize(this);
    }

    private static async Task StopConsolesAsync(VpodClient client)
    {
        foreach (RunningConsole console in client.Scope.Consoles)
        {
            await console.StopAsync().ConfigureAwait(false);
        }
    }

    private FailureReport Report(VpodClient client)
    {
        hasReported = true;
        string? traceFolder = source is LeasedPods { IsOfRun: true } ? null : Files.FullPath(options.Traces);
        return new(client, source is LeasedPods, traceFolder);
    }

    /// <summary>Ends the test's processes, and gives back its leases.</summary>
    private async Task CleanUpAsync()
    {
        try
        {
            try
            {
                current?.Dispose();
            }
            finally
            {
                await source.EndTestAsync().ConfigureAwait(false);
            }
        }
        catch (VpodException)
        {
            // There is no test to blame, and the next restore finds what is wrong.
        }
    }
}
