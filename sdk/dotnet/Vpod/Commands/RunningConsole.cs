using System;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>A console that runs until its test ends. If it ends unnoticed before that, the test fails.</summary>
public sealed class RunningConsole
{
    internal RunningConsole(CommandProcess process) => Process = process;

    /// <summary>Its id in the system, as for a tool that presses its buttons.</summary>
    public int ProcessId => Process.State.ProcessId ?? 0;

    internal CommandProcess Process { get; }

    /// <summary>What it has printed so far.</summary>
    public async Task<string> OutputAsync() => (await Process.LookAsync().ConfigureAwait(false)).Output;

    /// <summary>Waits until it exits by itself, by default for 30 s, and throws if it does not.</summary>
    public async Task<CommandResult> WaitAsync(TimeSpan? within = null)
    {
        TimeSpan limit = VpodClient.CheckLimit(within ?? VpodApi.Patience);
        var result = new CommandResult(await Process.WaitAsync(limit, stop: false).ConfigureAwait(false), limit);
        Process.MustStay = false;
        return result;
    }

    /// <summary>Ends it, and all that it has started. It throws if the console had ended unnoticed.</summary>
    public async Task StopAsync()
    {
        CommandState state = await Process.WaitAsync(TimeSpan.Zero, stop: true).ConfigureAwait(false);
        bool wasMeantToStay = Process.MustStay;
        Process.MustStay = false;
        if (wasMeantToStay && state.ExitCode is not null)
        {
            throw new VpodException($"The console ended before its test did.\n{state.Summary}", "failed_precondition");
        }
    }
}
