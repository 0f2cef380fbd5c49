using System;
using System.Collections.Generic;
using System.Diagnostics;
using System.Runtime.Serialization;
using System.Threading;
using System.Threading.Tasks;

namespace Vpod;

/// <summary>The answer about a command. client/report/command.rs describes it.</summary>
internal sealed class CommandState
{
    [field: DataMember(Name = "processId")] public int? ProcessId { get; set; }
    [field: DataMember(Name = "exitCode")] public int? ExitCode { get; set; }
    [field: DataMember(Name = "heading")] public string Heading { get; set; } = "";
    [field: DataMember(Name = "summary")] public string Summary { get; set; } = "";
    [field: DataMember(Name = "output")] public string Output { get; set; } = "";
}

/// <summary>A test's command, which vpodctl sdk command runs and ends.</summary>
internal sealed class CommandProcess : IDisposable
{
    private readonly Process vpodctl;

    /// <summary>This is held from a request to its answer.</summary>
    private readonly object exchange = new();

    private int isDisposed;

    private CommandProcess(Process vpodctl) => this.vpodctl = vpodctl;

    public CommandState State { get; private set; } = new();

    /// <summary>This is true for a console until the test has stopped it, or has seen its end.</summary>
    public bool MustStay { get; set; }

    public static Task<CommandProcess> StartAsync(string request, IReadOnlyDictionary<string, string?>? variables, string? folder) => Programs.OnOwnThread(() =>
    {
        var process = new CommandProcess(Programs.Start("vpodctl", SharedWork.Words("command"), variables, folder));
        try
        {
            process.Ask(request);
            return process;
        }
        catch
        {
            process.Dispose();
            throw;
        }
    });

    /// <summary>Waits for the command's end. With <paramref name="stop"/>, it is ended once the time is over.</summary>
    public Task<CommandState> WaitAsync(TimeSpan time, bool stop) => Programs.OnOwnThread(() => Wait(time, stop));

    /// <summary>Returns the present state, or the last one if another thread is waiting for the next.</summary>
    public Task<CommandState> LookAsync() => Programs.OnOwnThread(() =>
    {
        if (!Monitor.TryEnter(exchange))
        {
            return State;
        }
        try
        {
            return Wait(TimeSpan.Zero, stop: false);
        }
        finally
        {
            Monitor.Exit(exchange);
        }
    });

    /// <summary>Returns once the command has ended, with all that it has started.</summary>
    public void Dispose()
    {
        if (Interlocked.Exchange(ref isDisposed, 1) == 1)
        {
            return;
        }
        // The end of its input also ends the wait of another thread.
        Programs.CloseInput(vpodctl);
        lock (exchange)
        {
            if (vpodctl.StandardOutput.ReadLine() is { } last && State.ExitCode is null)
            {
                State = Json.Read<SharedWork.Answer>(last).Command ?? State;
            }
            vpodctl.StandardOutput.Dispose();
            vpodctl.StandardError.Dispose();
            Programs.End(vpodctl);
        }
    }

    private CommandState Wait(TimeSpan time, bool stop)
    {
        lock (exchange)
        {
            if (Volatile.Read(ref isDisposed) == 0)
            {
                Ask(Json.ToText(new Request { WaitSeconds = time.TotalSeconds, Stop = stop }) + "\n");
            }
            if (stop || State.ExitCode is not null)
            {
                Dispose();
            }
            return State;
        }
    }

    private void Ask(string request)
    {
        Programs.Write(vpodctl, request);
        string line = vpodctl.StandardOutput.ReadLine()
            ?? throw new VpodException($"the vpodctl that runs the command has ended. {vpodctl.StandardError.ReadToEnd()}".Trim());
        State = SharedWork.ReadAnswer(line).Command!;
    }

    private sealed class Request
    {
        [field: DataMember(Name = "waitSeconds")] public double WaitSeconds { get; set; }
        [field: DataMember(Name = "stop")] public bool Stop { get; set; }
    }
}
