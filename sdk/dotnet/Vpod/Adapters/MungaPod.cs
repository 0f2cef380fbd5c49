using System;
using Vpod.V1;

namespace Vpod;

/// <summary>A pod's game. A command returns whether it changed the state; one in the wrong state is logged and ignored.</summary>
public sealed class MungaPod : AdapterPod
{
    internal MungaPod(Session session) : base(session)
    {
    }

    /// <summary>The console asks for the state. Null if a fault leaves it unanswered: then send nothing.</summary>
    public StateReport? Query() =>
        Session.Request(new() { Query = new() }).Report is { } report ? new((int)report.HostId, report.State, report.Game) : null;

    /// <summary>The console has sent a whole egg.</summary>
    /// <param name="egg">Its chunks, joined, with any compression or encryption undone.</param>
    /// <param name="acknowledge">
    /// Tells the console that the pod has the egg. As a rule it runs before this returns. Under a fault it runs
    /// later, on another thread, or never; and never for an egg that the pod ignores.
    /// </param>
    public bool LoadEgg(byte[] egg, Action acknowledge) => Session.Request(new() { Egg = egg }, eggAck: acknowledge).Accepted;

    /// <summary>The console starts the mission.</summary>
    public bool Run() => Send(MungaMessage.Run);

    /// <summary>The console ends the mission. The exit code only goes to the log.</summary>
    public bool Stop(uint exitCode = 0) => Send(MungaMessage.Stop, exitCode);

    /// <summary>The console suspends the mission.</summary>
    public bool Suspend() => Send(MungaMessage.Suspend);

    /// <summary>The console resumes the mission.</summary>
    public bool Resume() => Send(MungaMessage.Resume);

    /// <summary>The console abandons the mission.</summary>
    public bool Abort() => Send(MungaMessage.Abort);

    private bool Send(MungaMessage message, uint exitCode = 0) =>
        Session.Request(new() { Command = new() { Message = message, ExitCode = exitCode } }).Accepted;
}

/// <summary>A pod's answer to a state query. A fault may have changed it.</summary>
public sealed class StateReport
{
    internal StateReport(int hostId, MissionState state, Game game) => (HostId, State, Game) = (hostId, state, game);

    /// <summary>Its host id.</summary>
    public int HostId { get; }

    /// <summary>Its state. These are not the numbers of any wire, so map them by name.</summary>
    public MissionState State { get; }

    /// <summary>Its game.</summary>
    public Game Game { get; }
}
