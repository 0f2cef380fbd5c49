using System;
using System.Net;
using System.Threading.Tasks;
using Sample.Wire;

namespace WinFormsConsole;

/// <summary>A pod's two links, and the last that each has said. It belongs to the window's thread.</summary>
internal sealed class Pod(IPAddress address, byte[] key, Bug bug)
{
    private readonly Link<MungaClient> munga = new(new IPEndPoint(address, Munga.Port), stream => new MungaClient(stream));
    private readonly Link<LauncherClient> launcher = new(new IPEndPoint(address, Launcher.Port), stream => new LauncherClient(stream, key));
    private bool hasLauncherEverAnswered;

    public IPAddress Address => address;

    /// <summary>Null while the game does not answer.</summary>
    public StateResponse? Report { get; private set; }

    public bool IsLauncherUp { get; private set; }

    /// <summary>While this is set, each poll that finds the pod in a mission aborts it, also after an outage.</summary>
    public bool MustAbort { get; set; }

    public bool IsInMission => Report?.State is not (null or PodState.WaitingForEgg or PodState.EndingMission or PodState.AbortingMission);

    public async Task PollGame()
    {
        if (munga.IsBusy)
        {
            return;
        }
        Report = await munga.Ask(client => client.QueryState(), mayConnect: true);
        if (MustAbort && IsInMission)
        {
            await Send(client => client.Send(MissionAction.Abort));
        }
    }

    public async Task PollLauncher()
    {
        if (launcher.IsBusy)
        {
            return;
        }
        bool hasGivenUp = bug == Bug.NeverReconnectsLauncher && hasLauncherEverAnswered;
        object? answer = await launcher.Ask(Ping, mayConnect: !hasGivenUp);
        IsLauncherUp = answer != null;
        hasLauncherEverAnswered |= IsLauncherUp;

        static object Ping(LauncherClient client)
        {
            client.Ping();
            return true;
        }
    }

    /// <summary>Sends a command and then asks for the state. It never connects, since the game may be a new one by then.</summary>
    public async Task Send(Action<MungaClient> command)
    {
        Report = await munga.Ask(SendAndQuery, mayConnect: false);

        StateResponse SendAndQuery(MungaClient client)
        {
            command(client);
            return client.QueryState();
        }
    }
}
