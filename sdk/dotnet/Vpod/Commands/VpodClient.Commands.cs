using System;
using System.Collections.Generic;
using System.IO;
using System.Linq;
using System.Threading.Tasks;

namespace Vpod;

public sealed partial class VpodClient
{
    private static readonly TimeSpan CommandLimit = TimeSpan.FromMinutes(1);

    /// <summary>
    /// Runs a command with the pods' variables, and then ends all that it has left running. It throws if the command
    /// outlasts <paramref name="within"/>, by default a minute, or with <paramref name="check"/> does not exit with 0.
    /// </summary>
    public async Task<CommandResult> RunCommandAsync(
        IEnumerable<string> command, TimeSpan? within = null, bool check = true, string? workingDirectory = null, IReadOnlyDictionary<string, string>? environment = null)
    {
        TimeSpan limit = CheckLimit(within ?? CommandLimit);
        CommandProcess process = await StartProcessAsync(command, workingDirectory, environment).ConfigureAwait(false);
        Scope.Commands.Add(process);
        CommandState state = await process.WaitAsync(limit, stop: true).ConfigureAwait(false);
        var result = new CommandResult(state, limit);
        return check && result.ExitCode != 0 ? throw new VpodException(state.Summary) : result;
    }

    /// <summary>Starts a console with the pods' variables. It runs until the test, or this client, ends.</summary>
    public async Task<RunningConsole> StartConsoleAsync(
        IEnumerable<string> command, string? workingDirectory = null, IReadOnlyDictionary<string, string>? environment = null)
    {
        CommandProcess process = await StartProcessAsync(command, workingDirectory, environment).ConfigureAwait(false);
        process.MustStay = true;
        var console = new RunningConsole(process);
        Scope.Consoles.Enqueue(console);
        return console;
    }

    internal static TimeSpan CheckLimit(TimeSpan within) =>
        within >= TimeSpan.Zero ? within : throw new ArgumentException($"within takes a time from 0 on, not {within}");

    private async Task<CommandProcess> StartProcessAsync(IEnumerable<string> command, string? folder, IReadOnlyDictionary<string, string>? environment)
    {
        if (folder is not null && !Directory.Exists(folder))
        {
            throw new DirectoryNotFoundException($"there is no folder {Path.GetFullPath(folder)}");
        }
        var request = new SharedWork.Request
        {
            Words = [.. command],
            ConsoleId = Scope.Consoles.LastOrDefault(it => it.Process.MustStay)?.ProcessId,
        };
        var variables = environment?.ToDictionary(it => it.Key, it => (string?)it.Value);
        CommandProcess process = await CommandProcess.StartAsync(SharedWork.RequestLine(servers, Members, request), variables, folder).ConfigureAwait(false);
        owned.Push(new WeakOwner(new(process)));
        return process;
    }

    /// <summary>A weak reference lets go of the output of a command that is long over.</summary>
    private sealed class WeakOwner(WeakReference<CommandProcess> reference) : IDisposable
    {
        public void Dispose()
        {
            if (reference.TryGetTarget(out CommandProcess? process))
            {
                process.Dispose();
            }
        }
    }
}
