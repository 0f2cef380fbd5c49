using System;

namespace Vpod;

/// <summary>A command that has ended by itself.</summary>
public sealed class CommandResult
{
    internal CommandResult(CommandState state, TimeSpan within)
    {
        string late = FormattableString.Invariant($"The command did not end within {within.TotalSeconds} s.\n{state.Summary}");
        ExitCode = state.ExitCode ?? throw new VpodException(late, "deadline_exceeded");
        Output = state.Output;
    }

    /// <summary>After a signal, it is 128 plus the signal's number.</summary>
    public int ExitCode { get; }

    /// <summary>Both of its streams. Of a long output, it has the first and the last 256 KiB.</summary>
    public string Output { get; }
}
